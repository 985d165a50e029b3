// The README's AudioWorklet, as it stands there.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { routesFor } from "../../demo/server.js";
import { convolution, read, sessionOf, smallChain, wave } from "../support.js";
import { startBrowser } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "rnn-worklet-"));
after(() => rmSync(folder, { recursive: true }));
const readme = read("bindings/javascript/README.md").toString();
for (const [, name, source] of readme.matchAll(/```js\n\/\/ (\S+\.js)\n(.*?)```/gs))
    writeFileSync(join(folder, name), source);
writeFileSync(join(folder, "index.html"), "<!doctype html>");

const { browser, address } = await startBrowser([
    ...routesFor("/", pathToFileURL(`${folder}/`)),
    ...routesFor("/rnn-c/", new URL("../../dist/", import.meta.url)),
]);
const page = await browser.newPage();
await page.goto(`${address}index.html`);

async function render({ model, samples }) {
    const { createEffect } = await import("/effect.js");
    const context = new OfflineAudioContext(1, samples.length, 48000);
    const buffer = context.createBuffer(1, samples.length, 48000);
    buffer.copyToChannel(Float32Array.from(samples), 0);
    const source = new AudioBufferSourceNode(context, { buffer });
    source
        .connect(await createEffect(context, Uint8Array.from(model)))
        .connect(context.destination);
    source.start();
    return [...(await context.startRendering()).getChannelData(0)];
}

for (const [name, model] of Object.entries({
    chain: smallChain("lstm", 1, 1),
    stream: convolution(),
}))
    test(`a ${name} in an AudioWorklet gives the bits of a whole run in Node`, async () => {
        assert.equal(await page.evaluate(() => crossOriginIsolated), false);
        const samples = wave(128 * 20);
        const got = await page.evaluate(render, {
            model: [...model.save()],
            samples: [...samples],
        });
        assert.deepEqual(Float32Array.from(got), sessionOf(model).execute(samples));
    });
