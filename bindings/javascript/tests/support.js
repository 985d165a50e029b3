import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { initialize, Model, Plan, RnnError, Session } from "rnn-c";

await initialize();

export const ROOT = new URL("../../../", import.meta.url);
export const read = (path) => readFileSync(new URL(path, ROOT));
export const sessionOf = (model, options) => new Session(new Plan(model, options));

/** The input of tests/models/fixed_call.h. */
export const wave = (length) =>
    Float32Array.from({ length }, (_, at) => Math.fround(((at * 7) % 11) / 5) - 1);

/** The tolerance is times max(1, the largest value). */
export function assertClose(got, wanted, tolerance = 2e-5) {
    assert.equal(got.length, wanted.length);
    const numbers = Array.from(wanted, Number);
    const bound = tolerance * numbers.reduce((most, number) => Math.max(most, Math.abs(number)), 1);
    numbers.forEach((number, at) => {
        if (!(Math.abs(Number(got[at]) - number) <= bound))
            assert.fail(`[${at}] is ${got[at]}; expected ${number}`);
    });
}

export function assertRefused(call, status, message) {
    assert.throws(call, (error) => {
        assert.ok(error instanceof RnnError, error);
        assert.match(error.message, message);
        assert.equal(error.status, status);
        return true;
    });
}

export function smallChain(cell = "lstm", inputSize = 3, outputSize = 2) {
    const model = new Model(inputSize);
    model.addRecurrent(cell, 5);
    model.addDense(outputSize);
    model.initializeWeights(1);
    return model;
}

/** y is minus the running total of the rows of x. */
export function accumulator() {
    const model = Model.graph();
    model.addInput("x", [null, 2]);
    model.addInput("total", [1, 2]);
    model.addConstant("axes", { data: [0], shape: [1] }, "s64");
    model.addNode("ReduceSum", ["x", "axes"], "sum", { keepdims: true });
    model.addNode("Add", ["total", "sum"], "next");
    model.addNode("Neg", "next", "y");
    model.addOutput("y");
    model.addOutput("next");
    model.carry("next", "total");
    return model;
}

/** A stream of [rows, 1, steps], through the two taps 10 and 1. */
export function convolution(attributes = { pads: [1, 0] }) {
    const model = Model.graph();
    model.addInput("x", [null, 1, null]);
    model.addConstant("taps", { data: [10, 1], shape: [1, 1, 2] });
    model.addNode("Conv", ["x", "taps"], "y", attributes);
    model.addOutput("y");
    model.setStepAxis("x", 2);
    return model;
}
