// Lifetimes, a memory that grows, and sizes that 32 bits do not hold.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { memoryBytes, Model, Plan, Session, Tensor } from "rnn-c";
import {
    accumulator,
    assertRefused,
    convolution,
    read,
    sessionOf,
    smallChain,
    wave,
} from "./support.js";

function growMemory() {
    const before = memoryBytes();
    new Tensor([before], "u8").dispose();
    assert.ok(memoryBytes() > before);
}

test("a tensor's data may be the input of a call that makes the memory grow", () => {
    const session = sessionOf(smallChain());
    const before = memoryBytes();
    const input = wave(3 * Math.ceil(before / 24));
    const tensor = Tensor.from({ data: input, shape: [input.length] });
    const held = tensor.data;
    const got = session.execute(held);
    assert.equal(held.length, 0);
    assert.deepEqual(got, session.execute(input));
    tensor.dispose();
});

test("what is disposed of, in any order, frees its memory", () => {
    const bytes = read("demo/pronounce.safetensors");
    const use = (turn) => {
        const model = Model.load(bytes);
        const plan = new Plan(model);
        const session = new Session(plan);
        for (const each of turn % 2 ? [model, plan] : [plan, model]) each.dispose();
        session.run({ input: { data: [1, 2, 3], shape: [3, 1] } });
        assert.equal(session.execute([1, 2, 3]).length, 3 * 67);
        assert.throws(() => Model.load(bytes.subarray(0, -1)));
        session.dispose();
    };
    use(0);
    const before = memoryBytes();
    for (let turn = 0; turn < (2 * before) / bytes.length; turn++) use(turn);
    assert.ok(memoryBytes() - before < 2 * bytes.length);
});

test("what is forgotten frees its memory too", async () => {
    setFlagsFromString("--expose-gc");
    const collect = runInNewContext("gc");
    const bytes = read("demo/pronounce.safetensors");
    const before = memoryBytes();
    for (let turn = 0; turn < (3 * before) / bytes.length; turn++) {
        Model.load(bytes);
        if (turn % 4 === 0) await setTimeout(1, collect());
    }
    assert.ok(memoryBytes() < 2 * before);
});

test("tensors and sessions outlast a growth of the memory", () => {
    const [chain, graph] = [sessionOf(smallChain()), sessionOf(accumulator())];
    const wanted = chain.execute(wave(6));
    const x = Tensor.from({ data: [1, 2], shape: [1, 2] });
    const stale = x.data;
    graph.bindInput("x", x);
    growMemory();
    assert.equal(stale.length, 0);
    x.data[1] = 5;
    assert.deepEqual([...graph.run({}).y.data], [-1, -5]);
    assert.deepEqual(chain.execute(wave(6)), wanted);
});

test("use after dispose throws", () => {
    const model = smallChain();
    const plan = new Plan(model);
    const [session, tensor, live] = [new Session(plan), new Tensor([1, 1, 3]), new Session(plan)];
    for (const each of [model, plan, session, tensor]) {
        each[Symbol.dispose]();
        each.dispose();
    }
    const uses = {
        model: [
            () => model.inputs,
            () => model.save(),
            () => model.addDense(1),
            () => new Plan(model),
        ],
        plan: [() => plan.describe(), () => new Session(plan)],
        session: [
            () => session.execute(wave(3)),
            () => session.run({ input: { data: wave(3), shape: [1, 1, 3] } }),
            () => session.runBound(),
            () => session.reserve(100),
            () => session.getState(0),
            () => session.setState(0, "hidden", wave(5)),
            () => session.saveState(),
        ],
        tensor: [() => tensor.data, () => live.bindInput("input", tensor)],
    };
    for (const [kind, calls] of Object.entries(uses))
        for (const call of calls)
            assertRefused(call, "invalid_state", RegExp(`the ${kind} has been disposed`));
});

test("sizes that 32 bits do not hold are refused, never cut", () => {
    const tooLarge = (call) =>
        assert.throws(
            call,
            ({ status }) => status === "limit_exceeded" || status === "out_of_memory",
        );
    for (const shape of [[2 ** 32 + 1], [2 ** 30 + 1], [2 ** 30], [2 ** 16, 2 ** 16], [2 ** 29]])
        tooLarge(() => new Tensor(shape));
    tooLarge(() => new Tensor([2 ** 29], "s64"));
    tooLarge(() => new Model(2 ** 32 + 1));
    tooLarge(() => new Model(1).addEmbedding(2 ** 30 + 1, 4));
    for (const [inputs, outputs] of [
        [2 ** 16, 2 ** 16],
        [2 ** 15, 2 ** 15],
        [2 ** 16 + 1, 2 ** 16],
    ]) {
        const model = new Model(inputs);
        tooLarge(() => {
            model.addDense(outputs);
            model.initializeWeights();
        });
    }
    for (const session of [sessionOf(smallChain()), sessionOf(convolution())]) {
        tooLarge(() => session.reserve(2 ** 30, 4));
        tooLarge(() => session.reserve(2 ** 32 + 1, 1));
        tooLarge(() => session.reset(2 ** 32 + 1));
    }
    tooLarge(() => sessionOf(smallChain()).reset(2 ** 30));
});

test("a graph whose tensors take 4 GiB together is refused", () => {
    const model = Model.graph();
    model.addInput("x", [1]);
    model.addConstant("shape", { data: [2 ** 28], shape: [1] }, "s64");
    model.addConstant("axis", { data: [0], shape: [] }, "s64");
    model.addNode("Expand", ["x", "shape"], "t0");
    for (let at = 1; at <= 4; at++) {
        model.addNode("CumSum", [`t${at - 1}`, "axis"], `t${at}`);
        model.addOutput(`t${at}`);
    }
    assert.throws(
        () => sessionOf(model).run({ x: [1] }),
        ({ status }) => status === "limit_exceeded" || status === "out_of_memory",
    );
});
