// What check-package compiles against the installed package.
import { readFileSync } from "node:fs";
import { initialize, Model, Plan, Session } from "rnn-c";

await initialize();
using model = Model.load(readFileSync("pronounce.safetensors"));
using plan = new Plan(model);
using session = new Session(plan);
const scores: Float32Array = session.execute([10, 13, 8, 6, 7, 19]);

const labels = model.metadata.get("labels")?.split(",") ?? [];
const sounds = Array.from({ length: 6 }, (_, step) => {
    const own = scores.subarray(step * labels.length, (step + 1) * labels.length);
    return labels[own.indexOf(Math.max(...own))];
});
const said = sounds.filter(Boolean).join(" ");
if (said !== "N AY T") throw new Error(`"knight" is pronounced ${said}`);
console.log(scores.join("\n"));
