// Pronounces the typed word with the demo's model, which gives each letter a label: its phonemes.
import { element, Panel } from "./panel.js";
import { initialize, Model, Plan, Session } from "./rnn-c/index.js";

// prettier-ignore
const IPA = {
    AA: "ɑ", AE: "æ", AH: "ə", AO: "ɔ", AW: "aʊ", AY: "aɪ", CH: "tʃ", DH: "ð", EH: "ɛ", ER: "ɚ",
    EY: "eɪ", HH: "h", IH: "ɪ", IY: "i", JH: "dʒ", NG: "ŋ", OW: "oʊ", OY: "ɔɪ", R: "ɹ", SH: "ʃ",
    TH: "θ", UH: "ʊ", UW: "u", Y: "j", ZH: "ʒ",
};

const panel = new Panel("pronounce");
const word = document.getElementById("word");

async function download(path) {
    const response = await fetch(path);
    if (!response.ok) throw new Error(`cannot fetch ${path}: status ${response.status}`);
    const size = Number(response.headers.get("Content-Length"));
    const reader = response.body.getReader();
    const pieces = [];
    for (let received = 0, piece; (piece = (await reader.read()).value);) {
        pieces.push(piece);
        received += piece.length;
        panel.working("Loading the model…", size ? received / size : undefined);
    }
    return new Blob(pieces).arrayBuffer();
}

/** Returns a function from letters to their labels. */
function pronouncerFor(model) {
    const alphabet = model.metadata.get("alphabet");
    const labels = model.metadata.get("labels").split(",");
    const session = new Session(new Plan(model));
    return (letters) => {
        const unknown = letters.find((letter) => !alphabet.includes(letter));
        if (unknown !== undefined)
            throw new Error(`The model knows only a to z and the apostrophe, not “${unknown}”.`);
        const scores = session.execute(letters.map((letter) => alphabet.indexOf(letter)));
        return letters.map((_, step) => {
            const own = scores.subarray(step * labels.length, (step + 1) * labels.length);
            return labels[own.indexOf(Math.max(...own))];
        });
    };
}

function show(letters, labels) {
    const phonemes = labels.flatMap((label) => label.split(" "));
    const sounds = phonemes.map((phoneme) => IPA[phoneme] ?? phoneme.toLowerCase()).join("");
    document.getElementById("ipa").textContent = sounds && `/${sounds}/`;
    const tiles = letters.map((letter, step) => {
        const tile = element("li", element("b", letter), element("span", labels[step] || "·"));
        tile.classList.toggle("silent", labels[step] === "");
        return tile;
    });
    document.getElementById("letters").replaceChildren(...tiles);
}

function update(pronounce) {
    const letters = [...word.value.trim().toLowerCase().replaceAll("’", "'")];
    try {
        show(letters, letters.length === 0 ? [] : pronounce(letters));
        panel.done("");
    } catch (error) {
        show([], []);
        panel.failed(error.message);
    }
}

try {
    panel.working("Loading the library…");
    await initialize();
    const model = Model.load(await download("pronounce.safetensors"));
    const pronounce = pronouncerFor(model);
    document.getElementById("credit").textContent =
        `${model.metadata.get("credit")} It gets ${model.metadata.get("accuracy")}.`;
    word.addEventListener("input", () => update(pronounce));
    word.disabled = false;
    update(pronounce);
} catch (error) {
    panel.failed(`The demo could not start: ${error.message}`);
}
