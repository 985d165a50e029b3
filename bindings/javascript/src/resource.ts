/// <reference lib="esnext.disposable" preserve="true" />
import { RnnError } from "./error.js";
import type { Address } from "./exports.js";

const forgotten = new FinalizationRegistry<() => void>((free) => free());

/** Owns a handle of the library. Such objects may be disposed of in any order. */
export abstract class Resource {
    readonly #kind: string;
    readonly #free: () => void;
    #handle: Address;

    /** @internal `free` must not refer to the object, which could then never be collected. */
    protected constructor(kind: string, handle: Address, free: () => void, collects = true) {
        this.#kind = kind;
        this.#handle = handle;
        this.#free = free;
        if (collects) forgotten.register(this, free, this);
    }

    /** @internal */
    get handle(): Address {
        if (this.#handle === 0)
            throw new RnnError("invalid_state", `the ${this.#kind} has been disposed of`);
        return this.#handle;
    }

    /** Frees it now. Any use but another `dispose` then throws. */
    dispose(): void {
        if (this.#handle === 0) return;
        this.#handle = 0;
        forgotten.unregister(this);
        this.#free();
    }

    [Symbol.dispose](): void {
        this.dispose();
    }
}

/** @internal For a constructor, in place of its usual arguments: a handle that exists already. */
export class Adopted {
    constructor(readonly handle: Address) {}
}

/** @internal Disposes of the resource afterwards. */
export function using<Held extends Resource, Result>(
    held: Held,
    use: (held: Held) => Result,
): Result {
    try {
        return use(held);
    } finally {
        held.dispose();
    }
}
