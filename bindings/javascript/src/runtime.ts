// The one instance of the module in this thread: its memory, and the ways in and out of it.
import { asBytes, memberOf } from "./arguments.js";
import { Status } from "./constants.js";
import { RnnError } from "./error.js";
import type { Address, Exports } from "./exports.js";
import { createImports } from "./host.js";
import { ENGINE_CPU } from "./keys.js";
import { decode, encode } from "./text.js";

const MAX_BYTES = 2 ** 31 - 1;

export class Runtime {
    readonly c: Exports;
    /** Eight bytes for a call's result. */
    readonly result: Address;
    readonly engine: Address;
    // Growth of the memory detaches every view of it. These are replaced at once, so read them
    // after any call or allocation, never before.
    bytes!: Uint8Array<ArrayBuffer>;
    int32s!: Int32Array<ArrayBuffer>;
    floats!: Float32Array<ArrayBuffer>;
    /** It changes when the memory grows, for those who keep views of their own. */
    generation = 0;

    static imports(): WebAssembly.Imports {
        return createImports(
            () => runtime().bytes,
            () => current?.takeViews(),
        );
    }

    constructor(instance: WebAssembly.Instance) {
        this.c = instance.exports as unknown as Exports;
        this.c._initialize();
        this.result = this.c.malloc(8);
        this.takeViews();
        const status = this.c.rnn_engine_create(ENGINE_CPU, 0, this.result);
        this.takeViews();
        this.engine = this.address(status);
    }

    private takeViews(): void {
        const { buffer } = this.c.memory;
        this.bytes = new Uint8Array(buffer);
        this.int32s = new Int32Array(buffer);
        this.floats = new Float32Array(buffer);
        this.generation++;
    }

    check(status: number): void {
        if (status === Status.ok) return;
        const name = memberOf(Status, status) as RnnError["status"];
        throw new RnnError(name, this.textAt(this.c.rnn_last_error()));
    }

    // Each of these four takes the status of a call that wrote to `result`.

    address(status: number): Address {
        this.check(status);
        return this.int32s[this.result >> 2];
    }

    integer(status: number): number {
        this.check(status);
        return this.integerAt(this.result);
    }

    double(status: number): number {
        this.check(status);
        return new DataView(this.bytes.buffer).getFloat64(this.result, true);
    }

    text(status: number): string {
        return this.textAt(this.address(status));
    }

    integerAt(address: Address): number {
        const low = this.int32s[address >> 2];
        const high = this.int32s[(address >> 2) + 1];
        return high === low >> 31 ? low : high * 2 ** 32 + (low >>> 0);
    }

    textAt(address: Address): string {
        return decode(this.bytes, address);
    }

    allocate(byteCount: number): Address {
        const block = byteCount <= MAX_BYTES ? this.c.malloc(Math.max(byteCount, 1)) : 0;
        if (block === 0)
            throw new RnnError("out_of_memory", `could not allocate ${byteCount} bytes`);
        return block;
    }

    /** Runs `call` with copies of its arguments in the module's memory, and then frees those. */
    borrowing<Result>(call: (copies: Copies) => Result): Result {
        const copies = new Copies(this);
        try {
            return call(copies);
        } finally {
            copies.free();
        }
    }

    /** The sizes that `read` writes to the address that it is given. */
    shape(rank: number, read: (sizes: Address) => number): number[] {
        return this.borrowing((copies) => {
            const sizes = copies.room(8 * rank);
            this.check(read(sizes));
            return Array.from({ length: rank }, (_, axis) => this.integerAt(sizes + 8 * axis));
        });
    }
}

/** Blocks of the module's memory that are freed together. */
export class Copies {
    readonly #blocks: Address[] = [];

    constructor(private readonly runtime: Runtime) {}

    room(byteCount: number): Address {
        const block = this.runtime.allocate(byteCount);
        this.#blocks.push(block);
        return block;
    }

    array(values: ArrayBufferView): Address {
        // The values may lie in the memory that is about to grow.
        let bytes = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
        if (values.buffer === this.runtime.bytes.buffer) bytes = bytes.slice();
        const block = this.room(bytes.length);
        this.runtime.bytes.set(bytes, block);
        return block;
    }

    text(name: string, text: string): Address {
        return this.array(encode(name, text));
    }

    shape(sizes: readonly number[]): Address {
        return this.array(BigInt64Array.from(sizes, BigInt));
    }

    free(): void {
        for (const block of this.#blocks.splice(0)) this.runtime.c.free(block);
    }
}

let current: Runtime | undefined;

export function runtime(): Runtime {
    if (current === undefined)
        throw new RnnError("invalid_state", "call initialize() or initializeSync() first");
    return current;
}

/** Does nothing if this thread has been initialized. */
export async function instantiate(compile: () => Promise<WebAssembly.Module>): Promise<void> {
    if (current !== undefined) return;
    const instance = await WebAssembly.instantiate(await compile(), Runtime.imports());
    current ??= new Runtime(instance);
}

/**
 * For an AudioWorklet, which cannot fetch: takes what `compile()` gave on the page, or the bytes of
 * rnn_c.wasm. It does nothing if this thread has been initialized.
 */
export function initializeSync(module: WebAssembly.Module | Uint8Array | ArrayBuffer): void {
    if (current !== undefined) return;
    const compiled =
        module instanceof WebAssembly.Module
            ? module
            : new WebAssembly.Module(asBytes("module", module) as Uint8Array<ArrayBuffer>);
    current = new Runtime(new WebAssembly.Instance(compiled, Runtime.imports()));
}

/** The library's "major.minor.patch". */
export function version(): string {
    return runtime().textAt(runtime().c.rnn_version());
}

/** The size of the module's memory, which grows up to 2 GiB and never shrinks. */
export function memoryBytes(): number {
    return runtime().bytes.length;
}
