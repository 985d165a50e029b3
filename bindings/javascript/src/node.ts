// The entry point for Node, whose fetch reads no files.
import { readFile } from "node:fs/promises";
import { instantiate } from "./runtime.js";

export * from "./api.js";

/** Compiles rnn_c.wasm, by default the one beside this file, for `initializeSync` in a worker. */
export async function compile(location?: string | URL): Promise<WebAssembly.Module> {
    return WebAssembly.compile(
        await readFile(location ?? new URL("./rnn_c.wasm", import.meta.url)),
    );
}

/** Makes the library ready in this thread. It does nothing the second time. */
export function initialize(location?: string | URL): Promise<void> {
    return instantiate(() => compile(location));
}
