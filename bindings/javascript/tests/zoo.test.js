// Whole models that others published, from the folder named by RNN_TEST_ZOO.
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { Model } from "rnn-c";
import { assertClose, sessionOf } from "./support.js";
import { readPublished } from "./zoo.js";

const zoo = process.env.RNN_TEST_ZOO;

test("published models", { skip: !zoo && "RNN_TEST_ZOO is not set" }, async (suite) => {
    const names = readdirSync(zoo).filter((name) => existsSync(join(zoo, name, "about.json")));
    assert.ok(names.length > 0);
    for (const name of names)
        await suite.test(`${name} gives ONNX Runtime's results`, () => {
            const { bytes, carry, tolerance, calls, finalStates } = readPublished(join(zoo, name));
            const model = Model.load(bytes);
            for (const [input, output] of Object.entries(carry)) model.carry(output, input);
            const session = sessionOf(model);
            for (const { inputs, outputs } of calls) {
                const got = session.run(inputs, { continued: true });
                for (const [port, { data, shape }] of Object.entries(outputs)) {
                    assert.deepEqual(got[port].shape, shape);
                    assertClose(got[port].data, data, tolerance);
                }
            }
            for (const [input, { data }] of Object.entries(finalStates))
                assertClose(session.getCarried(input).data, data, tolerance);
        });
});
