// The part of Session that holds states. The other session*.ts build on it.
import { asBytes, int32, int64, invalid, wrongType } from "./arguments.js";
import { State } from "./constants.js";
import { arrayTypeOf, asElements, type Values } from "./elements.js";
import * as keys from "./keys.js";
import type { Layer } from "./layer.js";
import { Plan } from "./plan.js";
import { Resource } from "./resource.js";
import { Copies, runtime } from "./runtime.js";
import { Staging } from "./staging.js";

type Which = "hidden" | "cell";

function codeOfState(which: Which): number {
    if (which !== "hidden" && which !== "cell")
        throw invalid(`which is ${JSON.stringify(which)}; expected hidden or cell`);
    return State[which];
}

function rowOrAll(row: number | undefined): number {
    if (row === undefined) return keys.ALL_ROWS;
    if (int64("row", row) < 0) throw invalid(`row is ${row}; expected 0 or more, or none for all`);
    return row;
}

/** @internal `out` if it is fit to take so many floats, or else a new array if there is none. */
export function outputFor(out: Float32Array | undefined, count: number): Float32Array {
    if (out === undefined) return new Float32Array(count);
    if (arrayTypeOf(out) !== "Float32Array") throw wrongType("out", out, "a Float32Array");
    if (out.length !== count) throw invalid(`out has ${out.length} elements; expected ${count}`);
    return out;
}

export abstract class SessionStates extends Resource {
    /** @internal */
    protected readonly incoming: Staging;
    /** @internal */
    protected readonly outgoing: Staging;
    /** @internal For lengths and attention, which the library copies. */
    protected readonly settings: Staging;
    /** @internal What the session keeps in the module's memory for as long as it lives. */
    protected readonly kept: Copies;
    readonly #layers: readonly Layer[];

    /** Copies what it needs of the plan, which may be disposed of first. */
    protected constructor(plan: Plan) {
        if (!(plan instanceof Plan)) throw wrongType("plan", plan, "a Plan");
        const r = runtime();
        const handle = r.address(r.c.rnn_session_create(plan.handle, r.result));
        const [incoming, outgoing, settings] = [new Staging(), new Staging(), new Staging()];
        const kept = new Copies(r);
        super("session", handle, () => {
            r.c.rnn_session_destroy(handle);
            for (const blocks of [incoming, outgoing, settings, kept]) blocks.free();
        });
        this.incoming = incoming;
        this.outgoing = outgoing;
        this.settings = settings;
        this.kept = kept;
        this.#layers = plan.layers;
    }

    /** The states' number of rows; 0 while that is open. */
    get batch(): number {
        return this.#query(keys.SESSION_BATCH);
    }

    /** Of its states and scratch. */
    get byteCount(): number {
        return this.#query(keys.SESSION_BYTES);
    }

    /** As for the plan, which cannot tell where it depends on the inputs. */
    get delay(): number {
        return this.#query(keys.SESSION_DELAY);
    }

    /** As for the plan, which cannot tell where it depends on the inputs. */
    get stepMultiple(): number {
        return this.#query(keys.SESSION_STEP_MULTIPLE);
    }

    /** Returns to the model's initial state, for this many rows; 0 leaves the number open. */
    reset(batch = 0): void {
        const r = runtime();
        r.check(r.c.rnn_session_reset(this.handle, int64("batch", batch)));
    }

    /** Resets one row, for a stream that joins the batch. */
    resetRow(row: number): void {
        const r = runtime();
        r.check(r.c.rnn_session_reset_row(this.handle, int64("row", row)));
    }

    /** Takes a chain's [directions, batch, width]. The next call must then be continued. */
    setState(layer: number, which: Which, state: Values): void {
        const r = runtime();
        const { handle } = this;
        const floats = asElements("state", state, "f32");
        const count = floats.length;
        const data = this.incoming.write(floats);
        r.check(
            r.c.rnn_session_set_state(
                handle,
                int32("layer", layer),
                codeOfState(which),
                data,
                count,
            ),
        );
    }

    /** Gives [directions, batch, width]. While the batch is open, that is one row. */
    getState(layer: number, which: Which = "hidden", out?: Float32Array): Float32Array {
        const r = runtime();
        const code = codeOfState(which);
        const count = (this.batch || 1) * this.#rowSize(layer, which);
        const result = outputFor(out, count);
        this.outgoing.reserve(count);
        r.check(r.c.rnn_session_get_state(this.handle, layer, code, this.outgoing.address, count));
        return this.outgoing.read(result, count);
    }

    /** Takes [directions, width]. */
    setRowState(layer: number, which: Which, row: number, state: Values): void {
        const r = runtime();
        const { handle } = this;
        const code = codeOfState(which);
        const floats = asElements("state", state, "f32");
        const count = floats.length;
        const data = this.incoming.write(floats);
        r.check(
            r.c.rnn_session_set_row_state(
                handle,
                int32("layer", layer),
                code,
                int64("row", row),
                data,
                count,
            ),
        );
    }

    /** Gives [directions, width]. */
    getRowState(layer: number, which: Which, row: number, out?: Float32Array): Float32Array {
        const r = runtime();
        const { handle } = this;
        const code = codeOfState(which);
        const count = this.#rowSize(layer, which);
        const result = outputFor(out, count);
        this.outgoing.reserve(count);
        const data = this.outgoing.address;
        r.check(r.c.rnn_session_get_row_state(handle, layer, code, int64("row", row), data, count));
        return this.outgoing.read(result, count);
    }

    /** All the states of the session, or of one row: its layers', carried ports' and stream's. */
    saveState(row?: number): Uint8Array {
        const r = runtime();
        const which = rowOrAll(row);
        const count = r.integer(r.c.rnn_session_get_saved_bytes(this.handle, which, r.result));
        return r.borrowing((copies) => {
            const saved = copies.room(count);
            r.check(r.c.rnn_session_save_state(this.handle, which, saved, count));
            return r.bytes.slice(saved, saved + count);
        });
    }

    /**
     * Takes what any session on a plan of the same model, precision and axes has saved. A row goes
     * into any row. The next call must then be continued.
     */
    restoreState(saved: Uint8Array | ArrayBuffer, row?: number): void {
        const r = runtime();
        const bytes = asBytes("saved", saved);
        const count = bytes.length;
        r.borrowing((copies) => {
            const copy = copies.array(bytes);
            r.check(r.c.rnn_session_restore_state(this.handle, rowOrAll(row), copy, count));
        });
    }

    #rowSize(layer: number, which: Which): number {
        const count = this.#layers.length;
        if (int32("layer", layer) < 0 || layer >= count)
            throw invalid(`layer is ${layer}, but the model has ${count} layers, numbered from 0`);
        const { directionCount, hiddenStateSize, cellStateSize } = this.#layers[layer];
        return directionCount * (which === "cell" ? cellStateSize : hiddenStateSize);
    }

    #query(key: number): number {
        const r = runtime();
        return r.integer(r.c.rnn_session_query(this.handle, key, r.result));
    }
}
