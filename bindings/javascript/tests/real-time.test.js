// A frame allocates nothing, in JavaScript or in the module.
import assert from "node:assert/strict";
import { test } from "node:test";
import { GCProfiler, getHeapStatistics } from "node:v8";
import { Model, Tensor } from "rnn-c";
import { runtime } from "../dist/runtime.js";
import { accumulator, assertRefused, convolution, sessionOf, smallChain, wave } from "./support.js";

const continued = { continued: true };

function executing(model, sizes, options = {}) {
    const session = sessionOf(model);
    session.reserve(Math.max(...sizes));
    const blocks = sizes.map((size) => {
        const [input, out] = [wave(size), new Float32Array(size)];
        return { input, options: { continued: true, out, ...options } };
    });
    return (frame) => {
        const block = blocks[frame % blocks.length];
        session.execute(block.input, block.options);
    };
}

function throughPorts() {
    const session = sessionOf(accumulator());
    const [inputs, y, block] = [
        [new Tensor([4, 2]), new Tensor([4, 2])],
        new Tensor([1, 2]),
        wave(8),
    ];
    session.bindInput("x", inputs[0]);
    session.bindOutput("y", y);
    session.prepare();
    return (frame) => {
        inputs[frame & 1].data.set(block);
        session.bindInput("x", inputs[frame & 1]);
        session.runBound(continued);
    };
}

function withStates() {
    const model = new Model(1);
    model.addEmbedding(5, 2);
    model.addRecurrent("gru", 3);
    model.initializeWeights();
    const session = sessionOf(model);
    session.reserve(1);
    const [token, state] = [Int32Array.of(4), new Float32Array(3)];
    const options = { continued: true, out: new Float32Array(3) };
    session.setState(1, "hidden", session.getState(1));
    return () => {
        session.execute(token, options);
        session.getState(1, "hidden", state);
        session.reset(1);
        session.setState(1, "hidden", state);
    };
}

function generating() {
    const model = new Model(1);
    model.addEmbedding(5, 2);
    model.addRecurrent("gru", 5);
    model.initializeWeights();
    const session = sessionOf(model);
    session.reserve(2);
    session.setSampling({ temperature: 0.8, topK: 3, topP: 0.9 });
    const [prompt, out] = [Int32Array.of(4), new Int32Array(2)];
    return () => {
        prompt[0] = out[session.generateInto(prompt, out, continued) - 1];
    };
}

const STREAMS = {
    "a chain": () => executing(smallChain("lstm", 1, 1), [4]),
    "a chain with lengths": () =>
        executing(smallChain("gru", 1, 1), [4], { lengths: Int32Array.of(3) }),
    "a stream of blocks of any size": () => executing(convolution(), [16, 3, 7]),
    "bound ports": throughPorts,
    "tokens and states": withStates,
    "generated tokens": generating,
};

function bytesAllocated(run, frames) {
    const profiler = new GCProfiler();
    profiler.start();
    const before = getHeapStatistics().used_heap_size;
    for (let frame = 0; frame < frames; frame++) run(frame);
    const after = getHeapStatistics().used_heap_size;
    return profiler.stop().statistics.length === 0 ? after - before : Infinity;
}

// The compiler allocates too, at times of its own, so one clean round of several is enough.
function isEverClean(run) {
    const frames = 10000;
    for (let round = 0; round < 30; round++) if (bytesAllocated(run, frames) < frames) return true;
    return false;
}

test("the measure sees one small object a frame", () => {
    const kept = [];
    assert.ok(!isEverClean((frame) => (kept[0] = { frame })));
});

for (const [name, start] of Object.entries(STREAMS))
    test(`${name}: a frame takes nothing of JavaScript's heap`, () =>
        assert.ok(isEverClean(start())));

test("frames run when the module's heap is exhausted, and other calls are refused", () => {
    const streams = Object.values(STREAMS).map((start) => start());
    const { c } = runtime();
    const blocks = [];
    for (let size = 2 ** 30; size >= 1; size /= 2)
        for (let block; (block = c.malloc(size)) !== 0;) blocks.push(block);
    try {
        for (const run of streams) for (let frame = 0; frame < 100; frame++) run(frame);
        assertRefused(() => new Model(1), "out_of_memory", /out of memory/);
    } finally {
        for (const block of blocks) c.free(block);
    }
    assert.equal(sessionOf(smallChain()).execute(wave(3)).length, 2);
});
