// The entry point for browsers. An AudioWorklet imports it too, so nothing runs on import.
import { RnnError } from "./error.js";
import { instantiate } from "./runtime.js";

export * from "./api.js";

/** Compiles rnn_c.wasm, by default the one beside this file, for `initializeSync` in a worklet. */
export async function compile(location?: string | URL): Promise<WebAssembly.Module> {
    const response = await fetch(location ?? new URL("./rnn_c.wasm", import.meta.url));
    if (!response.ok)
        throw new RnnError("io_error", `cannot fetch ${response.url}: status ${response.status}`);
    // Compiling from the stream would need the server to give the right type.
    return WebAssembly.compile(await response.arrayBuffer());
}

/** Makes the library ready in this thread. It does nothing the second time. */
export function initialize(location?: string | URL): Promise<void> {
    return instantiate(() => compile(location));
}
