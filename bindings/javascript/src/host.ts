// What the module imports. None of these may throw, since C++ would not clean up after that.
import { decode } from "./text.js";

/** The files that the module may read, and the pieces that it has written, during one call. */
export const files = { lent: new Map<string, Uint8Array>(), written: [] as Uint8Array[] };

export function createImports(bytes: () => Uint8Array, onGrowth: () => void): WebAssembly.Imports {
    const lent = (path: number) => files.lent.get(decode(bytes(), path));
    return {
        env: { emscripten_notify_memory_growth: onGrowth },
        // src/os/emscripten/host.hpp
        host: {
            file_size: (path: number) => lent(path)?.length ?? -1,
            read_file(path: number, offset: number, into: number, count: number) {
                bytes().set(lent(path)?.subarray(offset, offset + count) ?? [], into);
            },
            write_file(from: number, count: number) {
                try {
                    files.written.push(bytes().slice(from, from + count));
                    return true;
                } catch {
                    return false;
                }
            },
        },
        wasi_snapshot_preview1: {
            // An AudioWorklet has no finer clock than this one, and no result depends on it.
            clock_time_get(_clock: number, _precision: bigint, time: number) {
                new DataView(bytes().buffer).setBigInt64(time, BigInt(Date.now()) * 1000000n, true);
                return 0;
            },
        },
    };
}
