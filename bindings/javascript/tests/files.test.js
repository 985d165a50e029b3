import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { Model } from "rnn-c";
import * as onnx from "./onnx.js";
import { assertClose, assertRefused, read, ROOT, sessionOf, wave } from "./support.js";

// tests/models/fixed_call.h
function fixedCall(model) {
    const input = model.vocabularySize ? [0, 3, 1, 4, 2, 0] : wave(6 * model.inputSize);
    const attention = model.usesAttention ? [0, 0.25, 1, 0.5, 0.75, 0.125] : undefined;
    return sessionOf(model, { forcePrecision: true }).execute(input, { batch: 2, attention });
}

// tests/models/fixed_run.h
function fixedRun(model) {
    const inputs = {};
    for (const port of model.inputs.filter(({ carriedWith }) => carriedWith === null)) {
        const shape = port.shape.map((size) => size ?? 2);
        inputs[port.name] = { data: wave(shape.reduce((count, size) => count * size, 1)), shape };
    }
    const session = sessionOf(model);
    session.run(inputs);
    session.run(inputs, { continued: true });
    const outputs = model.outputs.map(({ name }) => session.copyOutput(name));
    return outputs.flatMap((tensor) => (tensor.type === "f32" ? [...tensor.data] : []));
}

for (const folder of ["tests/models/format-1/", "tests/models/format-2/"])
    for (const name of readdirSync(new URL(folder, ROOT)))
        test(`${folder}${name} gives its output, and saves as the same bytes`, () => {
            const bytes = read(folder + name);
            const model = Model.load(bytes);
            const wanted = model.metadata.get("output").trim().split(/\s+/).map(Number);
            assertClose(model.nodeCount === 0 ? fixedCall(model) : fixedRun(model), wanted);
            assert.ok(bytes.equals(model.save()));
        });

test("a state dict is chained by a selection, which the refusal suggests", () => {
    const bytes = read("tests/models/foreign/state_dict.safetensors");
    let selection;
    assert.throws(
        () => Model.load(bytes, { name: "tiny.safetensors" }),
        ({ message }) => {
            assert.match(message, /"tiny.safetensors"/);
            selection = message.match(/"(\w+(,\w+)+)"/)[1];
            return true;
        },
    );
    assert.equal(Model.load(bytes, { selection }).layers.length, selection.split(",").length);
});

test("what is no model is refused, and so is every truncation of one", () => {
    assertRefused(() => Model.load(Buffer.from("<html>Not found</html>")), "bad_file", /model/);
    assert.throws(() => Model.load("model.onnx"), /bytes is of type String; expected a Uint8Array/);
    const bytes = read("tests/models/format-2/nested.safetensors");
    for (let length = 0; length < bytes.length; length += 7)
        assertRefused(() => Model.load(bytes.subarray(0, length)), "bad_file", /./);
});

function addingExternal(shape) {
    return onnx.file({
        nodes: [onnx.node("Add", ["x", "w"], ["y"])],
        inputs: [onnx.port("x", [2])],
        outputs: [onnx.port("y", [2])],
        initializers: [onnx.externalTensor("w", shape, "weights.data")],
    });
}

test("external data is given by name", () => {
    const bytes = addingExternal([2]);
    const externalData = { "weights.data": Float32Array.of(10, 20).buffer };
    const { y } = sessionOf(Model.load(bytes, { externalData })).run({ x: [1, 2] });
    assert.deepEqual([...y.data], [11, 22]);
    assertRefused(() => Model.load(bytes), "io_error", /"weights.data".*externalData/);
});

test("a size in a file that is 2 in its low 32 bits is refused", () => {
    const externalData = { "weights.data": new ArrayBuffer(8) };
    for (const shape of [[2 ** 32 + 2], [2 ** 30 + 2], [2 ** 16, 2 ** 16, 2]])
        assertRefused(
            () => Model.load(addingExternal(shape), { externalData }),
            "limit_exceeded",
            /limit/,
        );
});

test("a name that is not UTF-8 can be bound", () => {
    const name = Buffer.from([0x78, 0xff, 0xe2, 0x82, 0xac, 0xc3]);
    const nodes = [onnx.node("Neg", [name], ["y"])];
    const model = Model.load(
        onnx.file({ nodes, inputs: [onnx.port(name, [1])], outputs: [onnx.port("y", [1])] }),
    );
    assert.equal(model.inputs[0].name, "x\udcff€\udcc3");
    assert.deepEqual([...sessionOf(model).run({ [model.inputs[0].name]: [3] }).y.data], [-3]);
});

test("branches nested to the limit fit the stack", () => {
    const nested = (depth) => {
        const result = `y${depth}`;
        const branch = (name, parts) => onnx.message([1, name], [6, onnx.graph(parts)], [20, 5]);
        const last = {
            nodes: [onnx.node("Neg", ["x"], [`z${depth}`])],
            outputs: [onnx.port(`z${depth}`, [1])],
        };
        const branches = [
            branch("then_branch", depth === 1 ? last : nested(depth - 1)),
            branch("else_branch", last),
        ];
        return {
            nodes: [onnx.node("If", ["yes"], [result], branches)],
            outputs: [onnx.port(result, [1])],
        };
    };
    const inputs = [onnx.port("x", [1]), onnx.port("yes", [], 9)];
    const session = sessionOf(Model.load(onnx.file({ ...nested(15), inputs })));
    assert.deepEqual([...session.run({ x: [2], yes: [true] }).y15.data], [-2]);
    assertRefused(() => Model.load(onnx.file({ ...nested(200), inputs })), "limit_exceeded", /16/);
});
