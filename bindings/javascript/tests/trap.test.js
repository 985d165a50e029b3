// A trap leaves the module unfit for other tests, and each file has a process of its own.
import assert from "node:assert/strict";
import { test } from "node:test";
import { memoryBytes, Model } from "rnn-c";
import { runtime } from "../dist/runtime.js";
import { assertRefused, sessionOf } from "./support.js";

test("run reports a trap, and not the busy session that it leaves", (context) => {
    const model = Model.graph();
    model.addInput("x", [1]);
    model.addConstant("shape", { data: [memoryBytes()], shape: [1] }, "s64");
    model.addNode("Expand", ["x", "shape"], "y");
    model.addOutput("y");
    const session = sessionOf(model);
    // The run makes the memory grow, and the module then calls this, which reads past its end.
    const r = runtime();
    const { mock } = context.mock.method(r, "takeViews");
    const { takeViews } = Object.getPrototypeOf(r);
    mock.mockImplementationOnce(() => {
        takeViews.call(r);
        r.c.rnn_session_reset(2 ** 31 - 8, 0);
    });
    assert.throws(() => session.run({ x: [1] }), WebAssembly.RuntimeError);
    assertRefused(() => session.bindInput("x", null), "busy", /session/);
});
