// The module reads decimal numbers with code of its own (src/os/emscripten/decimal.cpp).
import assert from "node:assert/strict";
import { test } from "node:test";
import { Model } from "rnn-c";
import { sessionOf, smallChain } from "./support.js";

function readFloats(texts) {
    const model = Model.graph();
    model.addInput("x", [1]);
    model.addNode("Constant", [], "numbers", { value_floats: texts });
    model.addNode("Mul", ["x", "numbers"], "y");
    model.addOutput("y");
    return [...sessionOf(model).run({ x: [1] }).y.data];
}

test("a text becomes the nearest float, and a tie the even one", () => {
    const cases = {
        "-.5E+1": -5,
        "16777217.0": 16777216,
        "16777219.0": 16777220,
        // By way of a double, this would be rounded twice, and down.
        [`16777217.${"0".repeat(900)}1`]: 16777218,
        "1e-45": 2 ** -149,
        "3.4028235e38": 2 ** 128 - 2 ** 104,
        "-Infinity": -Infinity,
        nan: NaN,
    };
    assert.deepEqual(readFloats(Object.keys(cases)), Object.values(cases));
    for (const text of ["3.5e38", "1e-46", "1e", "+1", "0x1", "."])
        assert.throws(() => readFloats([text]), /value_floats/);
});

test("a number of any size comes back from a saved model", () => {
    const model = smallChain();
    for (let power = -37; power <= 37; power++) {
        model.setLayerOption(0, "clip", Math.fround(Math.PI * 10 ** power));
        const wanted = model.getLayerOption(0, "clip");
        assert.equal(Model.load(model.save()).getLayerOption(0, "clip"), wanted);
    }
});
