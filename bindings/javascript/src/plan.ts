import { codeOf, int64, memberOf, wrongType } from "./arguments.js";
import { Precision } from "./constants.js";
import type { Address } from "./exports.js";
import * as keys from "./keys.js";
import type { Layer } from "./layer.js";
import { Model, type CallFlags } from "./model.js";
import type { Port } from "./port.js";
import { Resource } from "./resource.js";
import { runtime } from "./runtime.js";

export interface PlanOptions {
    /** The model's own by default. */
    precision?: Precision;
    /** Use it even in layers that would be faster in f32. */
    forcePrecision?: boolean;
    /** The steps by which the outputs of a stream that looks ahead may be late. */
    maxDelay?: number;
    /** Sigmoid and tanh are faster, and within 1e-4 in place of 1e-6. */
    fastActivations?: boolean;
}

function create(model: Model, given: PlanOptions): Address {
    if (!(model instanceof Model)) throw wrongType("model", model, "a Model");
    const { precision, forcePrecision, maxDelay = 0, fastActivations, ...others } = given;
    for (const name of Object.keys(others)) throw new TypeError(`a plan has no option ${name}`);
    const r = runtime();
    const options = r.address(r.c.rnn_options_create(r.result));
    const set = (key: number, value: number) => r.check(r.c.rnn_options_set(options, key, value));
    try {
        if (precision !== undefined)
            set(keys.OPTION_PRECISION, codeOf("precision", Precision, precision));
        set(keys.OPTION_FORCE_PRECISION, forcePrecision ? 1 : 0);
        set(keys.OPTION_MAX_DELAY, int64("maxDelay", maxDelay));
        set(keys.OPTION_FAST_ACTIVATIONS, fastActivations ? 1 : 0);
        return r.address(r.c.rnn_plan_create(r.engine, model.handle, options, r.result));
    } finally {
        r.c.rnn_options_destroy(options);
    }
}

/** A model with its weights packed, which sessions share. Later changes to the model do not reach it. */
export class Plan extends Resource {
    readonly inputs: readonly Port[];
    readonly outputs: readonly Port[];
    readonly layers: readonly Layer[];
    readonly callFlags: Readonly<Required<CallFlags>>;

    constructor(model: Model, options: PlanOptions = {}) {
        const r = runtime();
        const handle = create(model, options);
        super("plan", handle, () => r.c.rnn_plan_destroy(handle));
        this.inputs = model.inputs;
        this.outputs = model.outputs;
        this.layers = model.layers;
        this.callFlags = model.callFlags;
    }

    /** Of one step of `Session.execute`; 0 if that does not take this model. */
    get inputSize(): number {
        return this.#query(keys.PLAN_INPUT_SIZE);
    }

    get outputSize(): number {
        return this.#query(keys.PLAN_OUTPUT_SIZE);
    }

    /** 0 unless it takes token ids. */
    get vocabularySize(): number {
        return this.#query(keys.PLAN_VOCABULARY_SIZE);
    }

    get usesAttention(): boolean {
        return this.#query(keys.PLAN_USES_ATTENTION) !== 0;
    }

    get precision(): Precision {
        return memberOf(Precision, this.#query(keys.PLAN_PRECISION));
    }

    /** Of its packed weights. */
    get byteCount(): number {
        return this.#query(keys.PLAN_BYTES);
    }

    /** The steps of a stream's input by which its outputs are late. */
    get delay(): number {
        return this.#query(keys.PLAN_DELAY);
    }

    /** Every chunk of a stream is a multiple of this many steps. */
    get stepMultiple(): number {
        return this.#query(keys.PLAN_STEP_MULTIPLE);
    }

    /** That `Session.execute` gives for each `stepMultiple`; 0 if it gives one for the call. */
    get outputSteps(): number {
        return this.#query(keys.PLAN_OUTPUT_STEPS);
    }

    /** Its kernels and schedules, for people. */
    describe(): string {
        const r = runtime();
        return r.textAt(r.c.rnn_plan_describe(this.handle));
    }

    #query(key: number): number {
        const r = runtime();
        return r.integer(r.c.rnn_plan_query(this.handle, key, r.result));
    }
}
