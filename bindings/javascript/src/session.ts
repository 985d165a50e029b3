import { int64, invalid } from "./arguments.js";
import { asElements, type Values } from "./elements.js";
import { RnnError } from "./error.js";
import * as keys from "./keys.js";
import type { CallFlags } from "./model.js";
import type { Plan } from "./plan.js";
import { arrayTypeFor } from "./port.js";
import { runtime } from "./runtime.js";
import { NO_OPTIONS, type RunOptions } from "./session-ports.js";
import { outputFor } from "./session-states.js";
import { SessionTokens } from "./session-tokens.js";

/**
 * Left out, `batchFirst` is the model's own. So are `lastStep` and `finalState`, unless either is
 * given: `lastStep: false` returns every step.
 */
export interface ExecuteOptions extends RunOptions, CallFlags {
    /** The number of rows; 1 by default. The steps follow from the input's length. */
    batch?: number;
    /** Where to write the output. It may be the input. */
    out?: Float32Array;
    /** One value for each step and row, for the attention cells. */
    attention?: Values;
}

/** The states of a batch of sequences on one plan. */
export class Session extends SessionTokens {
    readonly #inputSize: number;
    readonly #outputSize: number;
    readonly #takesTokens: boolean;
    readonly #usesAttention: boolean;
    readonly #callFlags: CallFlags;
    // A graph gives #outputSteps for each #stepMultiple. A chain gives one for each.
    readonly #isGraph: boolean;
    readonly #outputSteps: number;
    readonly #stepMultiple: number;

    constructor(plan: Plan) {
        super(plan);
        this.#inputSize = plan.inputSize;
        this.#outputSize = plan.outputSize;
        this.#usesAttention = plan.usesAttention;
        this.#callFlags = plan.callFlags;
        this.#isGraph = plan.layers.length === 0 && plan.inputSize !== 0;
        this.#outputSteps = this.#isGraph ? plan.outputSteps : 1;
        this.#stepMultiple = this.#isGraph ? plan.stepMultiple : 1;
        this.#takesTokens = this.#isGraph
            ? plan.inputs.some((port) => port.carriedWith === null && arrayTypeFor(port) !== "f32")
            : plan.vocabularySize !== 0;
    }

    /** After this, `execute` allocates nothing up to these sizes, given typed arrays and `out`. */
    reserve(maxSteps: number, maxBatch = 1): void {
        const r = runtime();
        r.check(
            r.c.rnn_session_reserve(
                this.handle,
                int64("maxSteps", maxSteps),
                int64("maxBatch", maxBatch),
            ),
        );
        this.incoming.reserve(maxSteps * maxBatch * this.#inputSize);
        this.outgoing.reserve(Math.max(this.#stepsOut(maxSteps), 1) * maxBatch * this.#outputSize);
        this.settings.reserve(this.#usesAttention ? maxSteps * maxBatch : maxBatch);
    }

    /**
     * Runs a chain, or a stream with one input and one output, on [steps, batch, inputSize] or on
     * token ids [steps, batch]. It returns [steps, batch, outputSize]: `out`, or else a new array.
     */
    execute(input: Values, options: ExecuteOptions = NO_OPTIONS): Float32Array {
        const r = runtime();
        const { handle } = this;
        const values = asElements("input", input, this.#takesTokens ? "s32" : "f32");
        const count = values.length;
        const batch = options.batch ?? 1;
        const steps = this.#stepsIn(count, batch);
        let flags = this.#layoutFlags(options);
        const takesOneStep = !this.#isGraph && (flags & (keys.LAST_STEP | keys.FINAL_STATE)) !== 0;
        const outputCount = (takesOneStep ? 1 : this.#stepsOut(steps)) * batch * this.#outputSize;
        if (options.out !== undefined) outputFor(options.out, outputCount);

        const from = this.incoming.write(values);
        this.outgoing.reserve(outputCount);
        const to = this.outgoing.address;
        flags |= this.takeRunOptions(options);
        this.#takeAttention(options.attention);
        r.check(
            this.#takesTokens
                ? r.c.rnn_execute_tokens(handle, steps, batch, from, count, to, outputCount, flags)
                : r.c.rnn_execute(handle, steps, batch, from, count, to, outputCount, flags),
        );
        return this.outgoing.read(options.out ?? new Float32Array(outputCount), outputCount);
    }

    #stepsIn(count: number, batch: number): number {
        if (this.#inputSize === 0)
            throw new RnnError(
                "unsupported",
                "the model is no chain of layers, nor a stream with one input and one output; " +
                    "use run, with its ports",
            );
        if (int64("batch", batch) < 1) throw invalid(`batch is ${batch}; expected at least 1`);
        if (count % (batch * this.#inputSize) !== 0)
            throw invalid(
                `input has ${count} elements; expected a multiple of ${batch} rows x ${this.#inputSize}`,
            );
        return count / (batch * this.#inputSize);
    }

    #stepsOut(steps: number): number {
        if (this.#outputSteps === 0) return 1;
        return ((steps - (steps % this.#stepMultiple)) / this.#stepMultiple) * this.#outputSteps;
    }

    #layoutFlags(given: CallFlags): number {
        const own = this.#callFlags;
        const steps = given.lastStep === undefined && given.finalState === undefined ? own : given;
        return (
            ((given.batchFirst ?? own.batchFirst) ? keys.BATCH_FIRST : 0) |
            (steps.lastStep ? keys.LAST_STEP : 0) |
            (steps.finalState ? keys.FINAL_STATE : 0)
        );
    }

    #takeAttention(attention: Values | undefined): void {
        if (attention === undefined) {
            if (this.#usesAttention)
                throw invalid("attention is missing, and the plan has an AUGRU layer");
            return;
        }
        const r = runtime();
        const floats = asElements("attention", attention, "f32");
        const count = floats.length;
        r.check(r.c.rnn_session_set_attention(this.handle, this.settings.write(floats), count));
    }
}
