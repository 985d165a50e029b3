import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { compile, version } from "rnn-c";
import * as keys from "../dist/keys.js";
import { read, ROOT } from "./support.js";

const header = read("include/rnn_c.h")
    .toString()
    .replace(/\/\*.*?\*\//gs, "");
const text = (path) => read(`bindings/javascript/${path}`).toString();

// What the README lists as left out.
const LEFT_OUT = [
    /^rnn_(backward|optimizer|record|mean_squared|cross_entropy)|gradient|dropout|record|plan_[gs]et_weights/,
    /^rnn_(weighted_cross_entropy|loss|ctc_loss|crf_loss)$/,
    /run_backward|freeze|named_weights/,
    /quantization|weight_scales|calibrate/,
    /thread_pool|scratch|profile|^rnn_engine_(count|query|describe|destroy)/,
    /_tensors?$|^rnn_tensor_(wrap|set_data|get_strides)/,
    /^rnn_(constant_name|model_load_memory|model_get_source|plan_query_layer)$/,
];

test("the module has at most 1.2 MB", () => {
    assert.ok(read("bindings/javascript/dist/rnn_c.wasm").length <= 1.2e6);
});

test("the package has the library's version", () => {
    assert.equal(JSON.parse(text("package.json")).version, version());
});

test("each function of the header is exported and declared, or is known to be left out", async () => {
    const named = (source, pattern) =>
        [...source.matchAll(pattern)].map((match) => match[1]).sort();
    const wanted = named(header, /\b(rnn_\w+)\((?!\*)/g).filter(
        (name) => !LEFT_OUT.some((each) => each.test(name)),
    );
    const exported = WebAssembly.Module.exports(await compile()).map(({ name }) => name);
    assert.deepEqual(exported.filter((name) => name.startsWith("rnn_")).sort(), wanted);
    assert.deepEqual(named(text("src/exports.ts"), /\b(rnn_\w+)\(/g), wanted);
});

test("each key has the header's value", () => {
    for (const [name, value] of Object.entries(keys))
        assert.match(header, RegExp(`RNN_${name} = ${value}\\b`));
});

function runModule(source) {
    const options = { input: source, cwd: new URL("bindings/javascript/", ROOT), stdio: "pipe" };
    return execFileSync(process.execPath, ["--input-type=module"], options).toString();
}

test("use before initialize says what to do", () => {
    assert.throws(
        () => runModule('import { Model } from "rnn-c"; Model.graph();'),
        /call initialize\(\)/,
    );
});

test("the README's examples for Node run", () => {
    const examples = [...text("README.md").matchAll(/```js\n(import assert.*?)```/gs)];
    assert.ok(examples.length >= 3);
    for (const [, source] of examples) runModule(source.replace('"demo/', '"../../demo/'));
});
