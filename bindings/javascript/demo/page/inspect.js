// Shows a dropped model's ports and its time a call. A worker does the work, so that a slow model
// does not freeze the page, and ending the worker gives all its memory back.
import { duration, element, Panel } from "./panel.js";

const panel = new Panel("inspect");
const [drop, chooser, settings, table, selection, time] = [
    "drop",
    "files",
    "settings",
    "ports",
    "selection",
    "time",
].map((id) => document.getElementById(id));

let files = [];
let worker;
let inputFields = new Map();
let outputCells = new Map();

const shapeText = (shape) =>
    shape === null ? "any" : `[${shape.map((size) => size ?? "?").join(", ")}]`;

function field(label, value, placeholder = "") {
    return Object.assign(element("input"), { type: "text", value, placeholder, ariaLabel: label });
}

function row(side, port, ...cells) {
    const kind = port.carriedWith === null ? side : `${side}, carried`;
    const texts = [kind, port.name, port.type ?? "other", shapeText(port.shape)];
    return element("tr", ...[...texts, ...cells].map((content) => element("td", content)));
}

function showPorts({ summary, inputs, outputs, fillings }) {
    inputFields = new Map(
        [...fillings].map(([name, { shape, value }]) => [
            name,
            [
                field(`The shape of ${name}`, shape, "a scalar"),
                field(`The value of ${name}`, value),
            ],
        ]),
    );
    outputCells = new Map(outputs.map(({ name }) => [name, element("span")]));
    table.tBodies[0].replaceChildren(
        ...inputs.map((port) => row("input", port, ...(inputFields.get(port.name) ?? ["", ""]))),
        ...outputs.map((port) => row("output", port, outputCells.get(port.name), "")),
    );
    table.hidden = false;
    document.getElementById("summary").textContent = summary;
}

function showTime({ milliseconds, calls, ready, shapes }) {
    for (const [name, shape] of shapes) outputCells.get(name).textContent = shapeText(shape);
    time.textContent = `${duration(milliseconds)} a call`;
    panel.done(
        `The mean of ${calls.toLocaleString("en")} calls on one thread. ` +
            `Loading and planning took ${duration(ready)}.`,
    );
}

function start() {
    worker?.terminate();
    const own = (worker = new Worker("measure.js", { type: "module" }));
    const finish = (show) => {
        own.terminate();
        show();
    };
    own.onerror = (event) =>
        finish(() => panel.failed(event.message ?? "The worker did not load."));
    own.onmessage = ({ data }) => {
        if (data.working) panel.working(data.working, data.fraction);
        if (data.ports) showPorts(data.ports);
        if (data.time) finish(() => showTime(data.time));
        if (data.error) finish(() => panel.failed(data.error));
    };
    const fillings = new Map(
        [...inputFields].map(([name, [shape, value]]) => [
            name,
            { shape: shape.value, value: value.value },
        ]),
    );
    time.textContent = "";
    panel.working("Loading the library…");
    own.postMessage({ files, selection: selection.value, fillings });
}

function open(chosen) {
    if (chosen.length === 0) return;
    // The model comes first, and then its external data.
    const isModel = (file) => /\.(onnx|safetensors)$/i.test(file.name);
    files = [...chosen].sort((left, right) => isModel(right) - isModel(left));
    inputFields.clear();
    selection.value = document.getElementById("summary").textContent = "";
    document.getElementById("file-name").textContent = files[0].name;
    table.hidden = true;
    settings.hidden = false;
    start();
}

chooser.addEventListener("change", () => {
    open(chooser.files);
    chooser.value = ""; // so that the same file can be chosen again
});
settings.addEventListener("submit", (event) => {
    event.preventDefault();
    start();
});
// On the whole page, since the browser would leave it for a file that is dropped beside the box.
document.addEventListener("dragover", (event) => {
    event.preventDefault();
    drop.classList.add("over");
});
document.addEventListener("dragleave", () => drop.classList.remove("over"));
document.addEventListener("drop", (event) => {
    event.preventDefault();
    drop.classList.remove("over");
    open(event.dataTransfer.files);
});
