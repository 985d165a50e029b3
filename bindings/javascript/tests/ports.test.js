import assert from "node:assert/strict";
import { test } from "node:test";
import { Model, Plan, Session, Tensor } from "rnn-c";
import {
    accumulator,
    assertClose,
    assertRefused,
    convolution,
    sessionOf,
    smallChain,
    wave,
} from "./support.js";

const continued = { continued: true };

test("a model lists its ports", () => {
    const port = { type: "f32", stepAxis: null, rowAxis: null };
    assert.deepEqual(accumulator().inputs, [
        { ...port, name: "x", shape: [null, 2], carriedWith: null },
        { ...port, name: "total", shape: [1, 2], carriedWith: "next" },
    ]);
    assert.equal(convolution().inputs[0].stepAxis, 2);
});

test("a carried state goes from run to run, and can be read and set", () => {
    const session = sessionOf(accumulator());
    assert.deepEqual(session.run({ x: [1, 2] }, continued), {
        y: { data: Float32Array.of(-1, -2), shape: [1, 2] },
    });
    assert.deepEqual([...session.run({ x: [3, 4, 5, 6] }, continued).y.data], [-9, -12]);
    assert.deepEqual([...session.getCarried("total").data], [9, 12]);
    session.setCarried("total", [100, 200]);
    assert.deepEqual([...session.run({ x: [1, 1] }, continued).y.data], [-101, -201]);
    assert.deepEqual([...session.run({ x: [1, 1] }).y.data], [-1, -1]);
});

test("bound tensors are read and written where they lie", () => {
    const session = sessionOf(accumulator());
    const x = Tensor.from({ data: [1, 2], shape: [1, 2] });
    session.bindInput("x", x);
    session.prepare();
    const y = session.copyOutput("y");
    session.bindOutput("y", y);
    session.runBound(continued);
    x.data[0] = 10;
    session.runBound(continued);
    assert.deepEqual([...y.data], [-11, -4]);
    x.dispose();
    assert.deepEqual(session.run({}, continued), {});
    assert.deepEqual([...y.data], [-21, -6]);
});

test("integers keep all their bits, and halves come as floats", () => {
    const model = Model.graph();
    model.addInput("n", [null], "s64");
    model.addNode("Add", ["n", "n"], "twice");
    model.addNode("Cast", "n", "half", { to: 10 });
    model.addOutput("twice", null, "s64");
    model.addOutput("half", null, "f16");
    const session = sessionOf(model);
    assert.deepEqual(
        session.run({ n: [2n ** 60n + 1n, -3] }).twice.data,
        BigInt64Array.of(2n ** 61n + 2n, -6n),
    );
    assert.deepEqual(session.run({ n: [3] }).half.data, Float32Array.of(3));
    assertRefused(
        () => session.run({ n: [1.5] }),
        "invalid_argument",
        /1.5, which s64 does not hold/,
    );
    assertRefused(() => session.run({ n: [2n ** 63n] }), "invalid_argument", /s64 does not hold/);
});

test("inputs that do not fit are refused by name", () => {
    const session = sessionOf(accumulator());
    const invalid = (call, message) => assertRefused(call, "invalid_argument", message);
    invalid(() => session.run({ z: [1] }), /no input "z"; it has \["x","total"\]/);
    invalid(() => session.run({ x: [1, 2, 3] }), /"x" has 3 elements.*\[\?, 2\]/);
    invalid(() => session.run({ x: { data: [1], shape: [1, 2] } }), /data has 1 elements/);
    invalid(() => session.run({ x: { data: [1, 2, 3], shape: [1, 3] } }), /"x"/);
    invalid(() => sessionOf(convolution()).run({ x: [1] }), /give it as \{ data, shape \}/);
    assertRefused(() => session.run({}), "invalid_state", /"x"/);
    assertRefused(() => session.execute([1, 2]), "unsupported", /use run/);
    assert.throws(() => session.bindInput("x", wave(2)), /expected a Tensor/);
});

test("a stream runs in chunks, through ports or execute, and moves to another session", () => {
    const plan = new Plan(convolution());
    const [session, other] = [new Session(plan), new Session(plan)];
    assert.deepEqual(
        [...session.run({ x: { data: [1, 2], shape: [1, 1, 2] } }, continued).y.data],
        [1, 12],
    );
    assert.deepEqual(session.getStreamOutput("y"), {
        stepAxis: 2,
        rowAxis: 0,
        steps: 1,
        extraSteps: 0,
    });
    other.restoreState(session.saveState());
    assert.deepEqual([...other.execute([3, 4, 5], continued)], [23, 34, 45]);
});

test("a stream that looks ahead is late, and is flushed", () => {
    const model = convolution({ pads: [0, 1] });
    assertRefused(() => new Plan(model), "unsupported", /MAX_DELAY/);
    const session = sessionOf(model, { maxDelay: 1 });
    assert.deepEqual([...session.execute([1, 2, 3], continued)], [0, 12, 23]);
    assert.equal(session.delay, 1);
    assert.deepEqual([...session.execute([9], { continued: true, flush: true })], [30]);
});

test("a stride gives fewer steps, and a row may rest", () => {
    const model = convolution({ strides: [2] });
    model.setRowAxis("x", 0);
    const plan = new Plan(model);
    assert.deepEqual([plan.stepMultiple, plan.outputSteps], [2, 1]);
    const options = { batch: 2, batchFirst: true, lengths: [4, 2] };
    assert.deepEqual(
        [...new Session(plan).execute([1, 2, 3, 4, 5, 6, 7, 8], options)],
        [12, 34, 56, 0],
    );
});

test("a chain joins a graph", () => {
    const chain = smallChain();
    const model = Model.graph();
    model.addInput("x", [null, 1, 3]);
    model.addModel(chain, "part", "x", "scores");
    model.addNode("Neg", "scores", "y");
    model.addOutput("y");
    const wanted = sessionOf(chain)
        .execute(wave(12))
        .map((score) => -score);
    assertClose(sessionOf(model).run({ x: wave(12) }).y.data, wanted);
});

test("an attribute's number is read exactly, or refused", () => {
    const leaky = (alpha) => {
        const model = Model.graph();
        model.addInput("x", [1]);
        model.addNode("LeakyRelu", "x", "y", { alpha });
        model.addOutput("y");
        return sessionOf(model).run({ x: [-1] }).y.data[0];
    };
    for (const alpha of [0.1, 1e-7, -2.5e30]) assert.equal(leaky(alpha), -Math.fround(alpha));
    for (const alpha of [1e50, "0x10", "+1", "1.5f"]) assert.throws(() => leaky(alpha), /alpha/);
});

test("a long line of nodes fits the stack", () => {
    const model = Model.graph();
    const count = 5001;
    model.addInput("t0", [2]);
    for (let at = count; at > 0; at--) model.addNode("Neg", `t${at - 1}`, `t${at}`);
    model.addOutput(`t${count}`);
    assert.deepEqual([...sessionOf(model).run({ t0: [1, 2] })[`t${count}`].data], [-1, -2]);
});
