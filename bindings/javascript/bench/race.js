// Checks both contenders' results, and then times them in turns. A ratio is the median of the
// rounds' own ratios, so a machine whose speed drifts changes it little.
import { basename } from "node:path";
import { parseArgs } from "node:util";
import { assertClose } from "../tests/support.js";
import { readPublished } from "../tests/zoo.js";
import { onnxRuntime, ours, peerVersion } from "./contenders.js";

const TURN_MILLISECONDS = 100;
// Until then V8 is still replacing its first, quick code.
const WARM_UP_ROUNDS = 10;

const median = (numbers) => numbers.toSorted((left, right) => left - right)[numbers.length >> 1];

async function check(contender, { calls, tolerance }) {
    contender.reset();
    for (const [index, { outputs }] of calls.entries()) {
        const got = await contender.call(index);
        for (const [name, { data }] of Object.entries(outputs))
            assertClose(got[name].data, data, tolerance);
    }
}

/** Microseconds a call. Each turn starts from zeros, since a state that runs on may drift. */
async function takeTurn(contender, callCount) {
    contender.reset();
    const start = performance.now();
    let done = 0;
    for (; performance.now() - start < TURN_MILLISECONDS; done += callCount)
        for (let index = 0; index < callCount; index++) {
            const results = contender.call(index);
            if (results instanceof Promise) await results;
        }
    return (1000 * (performance.now() - start)) / done;
}

async function race(folder, rounds) {
    const published = readPublished(folder);
    const contenders = [await ours(published), await onnxRuntime(published)];
    for (const contender of contenders) await check(contender, published);
    const times = [];
    for (let round = 0; round < WARM_UP_ROUNDS + rounds; round++) {
        const pair = [];
        for (const side of round % 2 ? [0, 1] : [1, 0])
            pair[side] = await takeTurn(contenders[side], published.calls.length);
        if (round >= WARM_UP_ROUNDS) times.push(pair);
    }
    const over = (measure) => median(times.map(measure));
    return [over(([own]) => own), over(([, peer]) => peer), over(([own, peer]) => peer / own)];
}

const { values, positionals: folders } = parseArgs({
    options: { rounds: { type: "string", default: "15" } },
    allowPositionals: true,
});
if (folders.length === 0 || !/^[1-9]\d*$/.test(values.rounds)) {
    console.error(
        "usage: bench/run [--rounds N] FOLDER..., each with a model, its about.json and its io.npz",
    );
    process.exit(2);
}
console.log(
    `| Model | librnn_c | onnxruntime-web ${peerVersion} | Theirs ÷ ours |\n|---|--:|--:|--:|`,
);
let logarithms = 0;
for (const folder of folders) {
    const [own, peer, ratio] = await race(folder, Number(values.rounds));
    console.log(
        `| ${basename(folder)} | ${own.toFixed(1)} | ${peer.toFixed(1)} | ${ratio.toFixed(2)} |`,
    );
    logarithms += Math.log(ratio);
}
const mean = Math.exp(logarithms / folders.length).toFixed(2);
console.log(`\nMicroseconds a call, in Node ${process.versions.node}. Geometric mean ${mean}×.`);
