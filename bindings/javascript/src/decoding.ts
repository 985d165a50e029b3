// From any model's scores to sequences of labels or tags.
import { int32, int64, invalid } from "./arguments.js";
import { asElements, type Values } from "./elements.js";
import type { Address } from "./exports.js";
import * as keys from "./keys.js";
import { runtime, type Copies } from "./runtime.js";

/** Tokens, labels or tags. */
export interface Hypothesis {
    tokens: Int32Array;
    logProbability: number;
}

export interface DecodeOptions {
    /** The number of rows; 1 by default. The steps follow from the scores' length. */
    batch?: number;
    /** One for each row. */
    lengths?: Int32Array | readonly number[];
    /** The scores are [batch, steps, classes]. */
    batchFirst?: boolean;
    /** The array holds probabilities, as from a softmax. */
    probabilities?: boolean;
}

export interface CtcOptions extends DecodeOptions {
    /** The class that stands for no label; 0 by default. */
    blank?: number;
    /** Of a prefix beam search. The default, 0, takes the likeliest path. */
    beamWidth?: number;
}

export interface CrfOptions extends DecodeOptions {
    /** They take a further pass, and are NaN unless asked for. */
    logProbabilities?: boolean;
}

/** @internal The arrays that a search fills. */
export class Hypotheses {
    readonly tokens: Address;
    readonly logProbabilities: Address;

    constructor(
        copies: Copies,
        readonly count: number,
        readonly length: number,
    ) {
        this.tokens = copies.room(4 * count * length);
        this.logProbabilities = copies.array(new Float32Array(count).fill(NaN));
    }

    list(isStepsFirst = false): Hypothesis[] {
        const { int32s, floats } = runtime();
        const { count, length } = this;
        const [rowStride, stepStride] = isStepsFirst ? [1, count] : [length, 1];
        return Array.from({ length: count }, (_, row) => {
            const first = (this.tokens >> 2) + row * rowStride;
            const padded = Int32Array.from({ length }, (_, at) => int32s[first + at * stepStride]);
            return {
                tokens: padded.filter((token) => token >= 0),
                logProbability: floats[(this.logProbabilities >> 2) + row],
            };
        });
    }
}

/** The arguments with which both functions of the library start, and their flags. */
function copyScores(copies: Copies, scores: Values, classes: number, options: DecodeOptions) {
    const { batch = 1, lengths = [], batchFirst, probabilities } = options;
    if (int64("batch", batch) < 1) throw invalid(`batch is ${batch}; expected at least 1`);
    if (int64("classes", classes) < 1) throw invalid(`classes is ${classes}; expected at least 1`);
    const floats = asElements("scores", scores, "f32");
    // Either may be a tensor's data, whose view is emptied if the memory grows.
    const count = floats.length;
    const integers = asElements("lengths", lengths, "s32").slice();
    if (count % (batch * classes) !== 0)
        throw invalid(
            `scores has ${count} elements; expected a multiple of ${batch} rows x ${classes}`,
        );
    if (options.lengths !== undefined && integers.length !== batch)
        throw invalid(`lengths has ${integers.length} elements; expected ${batch}`);
    const steps = count / (batch * classes);
    const arrays = [copies.array(floats), count, copies.array(integers), integers.length] as const;
    return {
        leading: [steps, batch, classes, ...arrays] as const,
        flags: (batchFirst ? keys.BATCH_FIRST : 0) | (probabilities ? keys.PROBABILITIES : 0),
        found: new Hypotheses(copies, batch, steps),
    };
}

/** Each row's labels, from the scores [steps, batch, classes] of a model trained with CTC. */
export function ctcDecode(scores: Values, classes: number, options: CtcOptions = {}): Hypothesis[] {
    const r = runtime();
    return r.borrowing((copies) => {
        const { leading, flags, found } = copyScores(copies, scores, classes, options);
        r.check(
            r.c.rnn_ctc_decode(
                ...leading,
                int32("blank", options.blank ?? 0),
                int64("beamWidth", options.beamWidth ?? 0),
                found.tokens,
                found.count * found.length,
                found.logProbabilities,
                found.count,
                flags,
            ),
        );
        return found.list();
    });
}

/**
 * Each row's likeliest tags under a linear-chain CRF, from scores [steps, batch, classes].
 * `transitions` is [classes + 2, classes]: from each tag to the next, for starting, and for ending.
 */
export function crfDecode(
    scores: Values,
    classes: number,
    transitions: Values,
    options: CrfOptions = {},
): Hypothesis[] {
    const r = runtime();
    // They may be a tensor's data, whose view is emptied if the scores make the memory grow.
    const floats = asElements("transitions", transitions, "f32").slice();
    return r.borrowing((copies) => {
        const { leading, flags, found } = copyScores(copies, scores, classes, options);
        r.check(
            r.c.rnn_crf_decode(
                ...leading,
                copies.array(floats),
                floats.length,
                found.tokens,
                found.count * found.length,
                found.logProbabilities,
                options.logProbabilities ? found.count : 0,
                flags,
            ),
        );
        return found.list(!options.batchFirst);
    });
}
