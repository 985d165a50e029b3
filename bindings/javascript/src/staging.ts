import { arrayTypeOf } from "./elements.js";
import { RnnError } from "./error.js";
import type { Address } from "./exports.js";
import { runtime } from "./runtime.js";

function checkLength(into: Float32Array | Int32Array, count: number): void {
    if (into.length !== count)
        throw new RnnError(
            "invalid_state",
            "out is a tensor's data, and was emptied as the memory grew; call reserve() first",
        );
}

/**
 * A block of the module's memory through which a session's arrays of 4-byte elements pass. It only
 * grows, so a stream's frames allocate nothing on either side.
 */
export class Staging {
    address: Address = 0;
    #capacity = 0;
    #view?: Float32Array;
    #generation = 0;

    reserve(count: number): void {
        if (count <= this.#capacity) return;
        const r = runtime();
        const larger = r.allocate(4 * count);
        r.c.free(this.address);
        this.address = larger;
        this.#capacity = count;
        this.#view = undefined;
    }

    write(values: Float32Array | Int32Array): Address {
        const r = runtime();
        if (values.length > this.#capacity) {
            // They may be a tensor's, whose view is emptied if the memory grows.
            if (values.buffer === r.bytes.buffer) values = values.slice();
            this.reserve(values.length);
        }
        (arrayTypeOf(values) === "Int32Array" ? r.int32s : r.floats).set(values, this.address >> 2);
        return this.address;
    }

    /** Fills the array from the block's start. */
    read(into: Float32Array, count: number): Float32Array {
        const r = runtime();
        checkLength(into, count);
        const first = this.address >> 2;
        if (into.length !== this.#capacity) {
            // `set` would need a view of this length, which would have to be allocated.
            const { floats } = r;
            for (let at = 0; at < into.length; at++) into[at] = floats[first + at];
            return into;
        }
        if (this.#view === undefined || this.#generation !== r.generation) {
            this.#view = r.floats.subarray(first, first + this.#capacity);
            this.#generation = r.generation;
        }
        into.set(this.#view);
        return into;
    }

    readIntegers(into: Int32Array, count: number): void {
        checkLength(into, count);
        const { int32s } = runtime();
        const first = this.address >> 2;
        for (let at = 0; at < count; at++) into[at] = int32s[first + at];
    }

    free(): void {
        runtime().c.free(this.address);
    }
}
