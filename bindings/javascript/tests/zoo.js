// Reads a folder of a published model: about.json names its file and its states, and io.npz holds
// its calls and ONNX Runtime's results.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { unzipSync } from "fflate";

const ARRAY_TYPES = {
    "<f4": Float32Array,
    "<i4": Int32Array,
    "<i8": BigInt64Array,
    "|b1": Uint8Array,
};

function readNpy(bytes) {
    const start = 10 + bytes[8] + 256 * bytes[9];
    const header = Buffer.from(bytes.subarray(10, start)).toString();
    const [, type, sizes] = header.match(
        /'descr': '(.+?)', 'fortran_order': False, 'shape': \((.*?)\)/,
    );
    const shape = (sizes.match(/\d+/g) ?? []).map(Number);
    return { data: new ARRAY_TYPES[type](bytes.slice(start).buffer), shape };
}

function ofCall({ data, shape: [count, ...shape] }, call) {
    const size = data.length / count;
    return { data: data.subarray(call * size, (call + 1) * size), shape };
}

export function readPublished(folder) {
    const about = JSON.parse(readFileSync(join(folder, "about.json"), "utf8"));
    const arrays = Object.entries(unzipSync(new Uint8Array(readFileSync(join(folder, "io.npz")))));
    const named = (kind, pick = (array) => array) =>
        Object.fromEntries(
            arrays
                .filter(([key]) => key.startsWith(`${kind}.`))
                .map(([key, npy]) => [
                    key.slice(kind.length + 1, -".npy".length),
                    pick(readNpy(npy)),
                ]),
        );
    const calls = Array.from({ length: Object.values(named("in"))[0].shape[0] }, (_, call) => ({
        inputs: { ...named("const"), ...named("in", (array) => ofCall(array, call)) },
        outputs: named("out", (array) => ofCall(array, call)),
    }));
    return {
        bytes: readFileSync(join(folder, about.file)),
        carry: about.carry ?? {},
        tolerance: about.tolerance ?? 1e-4,
        calls,
        finalStates: named("final"),
    };
}
