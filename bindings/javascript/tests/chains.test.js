import assert from "node:assert/strict";
import { test } from "node:test";
import { Model, Plan } from "rnn-c";
import { assertClose, assertRefused, sessionOf, smallChain, wave } from "./support.js";

test("a cell built by hand computes its equation", () => {
    const model = new Model(1);
    model.addRecurrent("vanilla", 1);
    model.setWeights(0, "input_weights", [0.5]);
    model.setWeights(0, "hidden_weights", [-2]);
    model.setWeights(0, "input_bias", [0.25]);
    const first = Math.tanh(0.75);
    assertClose(sessionOf(model).execute([1, 2]), [first, Math.tanh(1.25 - 2 * first)]);
    model.setLayerOption(0, "output_activation", "relu");
    assert.equal(model.getLayerOption(0, "output_activation"), "relu");
    assertClose(sessionOf(model).execute([1, 4]), [0.75, 0.75]);
});

test("a causal convolution in a residual keeps its past between calls", () => {
    const model = new Model(1);
    model.addRecurrent("causal_convolution", 1);
    model.setLayerOption(0, "taps", 2);
    model.setWeights(0, "input_weights", [10, 100]);
    model.addResidual();
    assert.equal(model.layers[1].span, 1);
    const session = sessionOf(model);
    assertClose(session.execute([1, 2]), [101, 212]);
    assertClose(session.execute([3], { continued: true }), [323]);
});

test("a model tells its layers, weights and metadata", () => {
    const model = new Model(1);
    assert.equal(model.addEmbedding(7, 2), 0);
    assert.equal(
        model.addRecurrent("lstm", 4, { projectionSize: 3, direction: "bidirectional_sum" }),
        1,
    );
    model.addNormalization(0.5);
    model.addScaling("relu");
    model.addDense(2);
    model.addActivation("softmax");
    assert.deepEqual(model.layers[1], {
        kind: "recurrent",
        inputSize: 2,
        outputSize: 3,
        directionCount: 2,
        cell: "lstm",
        direction: "bidirectional_sum",
        hiddenSize: 4,
        projectionSize: 3,
        hiddenStateSize: 3,
        cellStateSize: 4,
        span: 0,
    });
    assert.deepEqual([model.vocabularySize, model.outputSize, model.forwardOnly], [7, 2, false]);
    assert.equal(model.getLayerOption(2, "epsilon"), 0.5);
    assert.equal(model.hasWeights(4, "input_weights"), false);
    model.setWeights(4, "input_weights", [1, 2, 3, 4, 5, 6], { convention: "keras" });
    assert.deepEqual([...model.getWeights(4, "input_weights")], [1, 3, 5, 2, 4, 6]);
    assertRefused(() => new Plan(model), "invalid_state", /embedding/);

    model.initializeWeights();
    model.setMetadata("名前", "100% 🎙 é");
    model.setMetadata("gone", "soon");
    model.setMetadata("gone", null);
    assert.deepEqual([...Model.load(model.save()).metadata], [["名前", "100% 🎙 é"]]);
});

test("frames give the bits of the whole, also in place", () => {
    const session = sessionOf(smallChain("gru", 2, 2));
    const whole = session.execute(wave(20));
    session.reset();
    for (const [first, last] of [
        [0, 2],
        [2, 12],
        [12, 20],
    ]) {
        const block = wave(20).slice(first, last);
        assert.equal(session.execute(block, { out: block, continued: true }), block);
        assert.deepEqual(block, whole.slice(first, last));
    }
});

test("rows have their own lengths, in either layout", () => {
    const session = sessionOf(smallChain());
    const input = wave(18);
    const [first, second] = [input.slice(0, 9), input.slice(9, 12)].map((row) =>
        session.execute(row),
    );
    const options = { batch: 2, batchFirst: true, lengths: [3, 1] };
    assert.deepEqual([...session.execute(input, options)], [...first, ...second, 0, 0, 0, 0]);
    const last = session.execute(input, { ...options, lastStep: true });
    assert.deepEqual([...last], [...first.slice(4), ...second]);
});

test("a call follows the model's flags, unless it names its own", () => {
    const model = smallChain();
    model.setCallFlags({ lastStep: true });
    const session = sessionOf(model);
    assert.deepEqual(
        session.execute(wave(9)),
        session.execute(wave(9), { lastStep: false }).slice(4),
    );
});

test("states move between sessions and rows", () => {
    const model = smallChain();
    const [source, copy, restored] = [0, 1, 2].map(() => sessionOf(model));
    source.execute(wave(12), { batch: 2 });
    for (const which of ["hidden", "cell"]) copy.setState(0, which, source.getState(0, which));
    restored.reset(2);
    restored.restoreState(source.saveState(0), 0);
    for (const which of ["hidden", "cell"])
        restored.setRowState(0, which, 1, source.getRowState(0, which, 1));
    const next = (session) => session.execute(wave(6), { batch: 2, continued: true });
    const wanted = next(source);
    assert.deepEqual(next(copy), wanted);
    assert.deepEqual(next(restored), wanted);
    source.resetRow(1);
    assert.deepEqual([...source.getRowState(0, "hidden", 1)], [0, 0, 0, 0, 0]);
    assertRefused(
        () => sessionOf(smallChain("gru")).restoreState(source.saveState()),
        "invalid_argument",
        /another|model/,
    );
});

test("each precision is near f32", () => {
    const model = smallChain();
    const wanted = sessionOf(model).execute(wave(12));
    for (const [precision, tolerance] of Object.entries({
        f16: 2e-3,
        bf16: 2e-2,
        int16: 2e-4,
        int8: 3e-2,
    })) {
        const options = { precision, forcePrecision: true };
        assert.equal(new Plan(model, options).precision, precision);
        const got = sessionOf(model, options).execute(wave(12));
        assert.notDeepEqual(got, wanted);
        assertClose(got, wanted, tolerance);
    }
});

test("bad arguments are named", () => {
    const model = smallChain();
    const session = sessionOf(model);
    const invalid = (call, message) => assertRefused(call, "invalid_argument", message);
    invalid(
        () => session.execute(wave(4)),
        /input has 4 elements; expected a multiple of 1 rows x 3/,
    );
    invalid(
        () => session.execute(wave(3), { out: new Float32Array(3) }),
        /out has 3 elements; expected 2/,
    );
    invalid(() => session.execute(wave(3), { batch: 0.5 }), /batch is 0.5/);
    invalid(() => session.getState(2 ** 32), /layer is 4294967296/);
    invalid(
        () => model.addDense(2, "gelu"),
        /activation is "gelu"; expected one of identity, relu/,
    );
    invalid(() => model.setMetadata("a\0b", ""), /key holds a NUL/);
    invalid(() => sessionOf(smallChain("augru")).execute(wave(3)), /attention is missing/);
    assert.throws(
        () => session.execute([[1, 2, 3]]),
        /input\[0\] is of type Array; expected a number/,
    );
    assert.throws(() => new Model("3"), /inputSize is of type String; expected a number/);
    assert.throws(() => new Plan(model, { training: true }), /no option training/);

    const embedding = new Model(1);
    embedding.addEmbedding(4, 2);
    embedding.initializeWeights();
    invalid(
        () => sessionOf(embedding).execute([2 ** 32 + 1]),
        /4294967297, which s32 does not hold/,
    );
    invalid(() => sessionOf(embedding).execute([4]), /token/);
});
