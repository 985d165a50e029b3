// The worker of inspect.js: loads a model, reports its ports, and times it on constant inputs.
import { initialize, Model, Plan, Session, Tensor } from "./rnn-c/index.js";

const WARM_UP_MILLISECONDS = 300;
const TIMED_MILLISECONDS = 700;

function summaryOf(model) {
    const layers = model.layers.map(
        (layer) => `${layer.cell ?? layer.kind} ${layer.inputSize}→${layer.outputSize}`,
    );
    const structure = layers.join(", ") || `A graph of ${model.nodeCount} nodes`;
    const count = model.parameterCount.toLocaleString("en");
    return `${structure}; ${count} parameters in ${model.precision}`;
}

/** Each open size is 1 at first. An integer may be an index, for which 0 is safe. */
function firstFilling({ shape, type }) {
    return {
        shape: (shape ?? [1]).map((size) => size ?? 1).join(", "),
        value: type?.includes("f") ? "0.1" : "0",
    };
}

function tensorFor({ name, type }, { shape, value }) {
    if (!/^\s*(\d+\s*([,\s]\s*\d+\s*)*)?$/.test(shape))
        throw new Error(`The shape of ${name} is “${shape}”; expected sizes such as 1, 512.`);
    const holdsFloats = type === null || type.includes("f");
    const number = value.trim() === "" ? NaN : Number(value);
    if (!(holdsFloats ? Number.isFinite(number) : Number.isInteger(number)))
        throw new Error(
            `The value of ${name} is “${value}”; expected a ${holdsFloats ? "" : "whole "}number.`,
        );
    const tensor = new Tensor((shape.match(/\d+/g) ?? []).map(Number), holdsFloats ? "f32" : type);
    tensor.data.fill(type === "s64" ? BigInt(number) : number);
    return tensor;
}

/** The browser's clock is coarse, so it is read only after ever longer rounds of calls. */
function repeat(call, milliseconds, text) {
    const start = performance.now();
    let calls = 0;
    let elapsed = 0;
    while (elapsed < milliseconds) {
        postMessage({ working: text, fraction: elapsed / milliseconds });
        const round = Math.ceil((calls + 1) / 4);
        for (let turn = 0; turn < round; turn++) call();
        calls += round;
        elapsed = performance.now() - start;
    }
    return { calls, milliseconds: elapsed / calls };
}

function time(model, fillings, loading) {
    postMessage({ working: "Planning…" });
    const start = performance.now();
    const session = new Session(new Plan(model));
    for (const port of model.inputs.filter(({ name }) => fillings.has(name)))
        session.bindInput(port.name, tensorFor(port, fillings.get(port.name)));
    try {
        session.prepare();
        session.runBound();
    } catch (error) {
        error.message += "\nIf the model needs other sizes or values, set them above.";
        throw error;
    }
    const ready = loading + performance.now() - start;
    const shapes = model.outputs
        .filter(({ carriedWith }) => carriedWith === null)
        .map(({ name }) => [name, session.copyOutput(name).shape]);
    const call = () => session.runBound();
    repeat(call, WARM_UP_MILLISECONDS, "Warming up…");
    return { ...repeat(call, TIMED_MILLISECONDS, "Timing…"), ready, shapes };
}

async function measure({ files, selection, fillings: given }) {
    await initialize();
    postMessage({ working: `Reading ${files[0].name}…` });
    const [[name, bytes], ...others] = await Promise.all(
        files.map(async (file) => [file.name, await file.arrayBuffer()]),
    );
    const start = performance.now();
    const model = Model.load(bytes, { name, selection, externalData: Object.fromEntries(others) });
    const loading = performance.now() - start;
    const { inputs, outputs } = model;
    const fillings = new Map(
        inputs
            .filter(({ carriedWith }) => carriedWith === null)
            .map((port) => [port.name, given.get(port.name) ?? firstFilling(port)]),
    );
    postMessage({ ports: { summary: summaryOf(model), inputs, outputs, fillings } });
    postMessage({ time: time(model, fillings, loading) });
}

onmessage = ({ data }) => measure(data).catch((error) => postMessage({ error: error.message }));
