import assert from "node:assert/strict";
import { test } from "node:test";
import { Model } from "rnn-c";
import { demoRoutes } from "../../demo/server.js";
import { read } from "../support.js";
import { startBrowser } from "./support.js";

const { browser, address } = await startBrowser(demoRoutes());
const page = await browser.newPage();
const uncaught = [];
page.on("pageerror", (error) => uncaught.push(error));
await page.goto(address);

const textOf = (selector) => page.locator(selector).textContent();
const shown = async (selector) => {
    await page.locator(selector).waitFor();
    return textOf(selector);
};
const choose = (name, bytes) =>
    page.setInputFiles("#files", {
        name,
        mimeType: "application/octet-stream",
        buffer: Buffer.from(bytes),
    });

test("a typed word is pronounced", async () => {
    await page.fill("#word", "Knight");
    assert.equal(await textOf("#ipa"), "/naɪt/");
    const labels = await page.locator("#letters span").allTextContents();
    assert.deepEqual(labels, ["·", "N", "AY", "·", "·", "T"]);
    await page.fill("#word", "r2d2");
    assert.match(await shown("#pronounce .error"), /only a to z.*“2”/);
    await page.fill("#word", "");
    assert.ok(await page.locator("#pronounce .error").isHidden());
});

test("a dropped model shows progress, its ports and its time, with its names as text", async () => {
    const [input, output] = ['<img src="x" onerror="throw 1">', "<b>y</b>"];
    const model = Model.graph();
    model.addInput(input, [null, 3]);
    model.addNode("Transpose", input, output);
    model.addOutput(output);
    await page.evaluate(
        (bytes) => {
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([Uint8Array.from(bytes)], "<i>m</i>.safetensors"));
            document
                .querySelector("#drop")
                .dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
        },
        [...model.save()],
    );
    await page.locator("#inspect progress").waitFor();
    assert.match(await shown("#time"), /^[\d.]+ µs a call$/);
    assert.ok(await page.locator("#inspect progress").isHidden());
    assert.equal(await textOf("#file-name"), "<i>m</i>.safetensors");
    assert.deepEqual(await page.locator("#ports td").allTextContents(), [
        ...["input", input, "f32", "[?, 3]", "", ""],
        ...["output", output, "f32", "any", "[3, 1]", ""],
    ]);
    assert.equal(await page.locator("#inspect :is(img, b, i)").count(), 0);

    const shape = page.locator("#ports input").first();
    await shape.fill("5, 4");
    await shape.press("Enter");
    assert.match(await shown("#inspect .error"), /\[5, 4\]; expected \[any, 3\]/);
    await shape.fill("5, 3");
    await page.click("text=Time it again");
    await shown("#time");
    assert.equal(await textOf("#ports td span"), "[3, 5]");
});

test("a file that is no model shows why, and the next one works", async () => {
    await choose("notes.onnx", "These are no weights.");
    assert.match(await shown("#inspect .error"), /"notes.onnx"/);
    assert.ok(await page.locator("#ports").isHidden());
    await choose("pronounce.safetensors", read("demo/pronounce.safetensors"));
    assert.match(await shown("#time"), /a call/);
    assert.match(await textOf("#summary"), /lstm 32→144.*197,203 parameters/);
    assert.deepEqual(uncaught, []);
});

test("a module that cannot be fetched shows an error", async () => {
    await page.route("**/rnn_c.wasm", (route) => route.fulfill({ status: 404 }));
    await page.reload();
    assert.match(await shown("#pronounce .error"), /rnn_c.wasm: status 404/);
    assert.ok(await page.locator("#word").isDisabled());
});
