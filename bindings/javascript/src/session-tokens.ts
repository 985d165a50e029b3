// The part of Session that runs a token model on its own output.
import { int32, int64, invalid, real, wrongType } from "./arguments.js";
import { Hypotheses, type Hypothesis } from "./decoding.js";
import { arrayTypeOf, asElements, type Values } from "./elements.js";
import * as keys from "./keys.js";
import { runtime } from "./runtime.js";
import { NO_OPTIONS, SessionPorts } from "./session-ports.js";

export interface Sampling {
    /** 1 by default. 0 takes the likeliest token. */
    temperature?: number;
    /** Keeps only so many of the likeliest tokens. The default, 0, keeps all. */
    topK?: number;
    /** Of those, keeps the fewest that reach this share; 1 by default. */
    topP?: number;
    /** The draws follow from it and their number since it was given; 0 by default. */
    seed?: number;
}

export interface GenerateOptions {
    /** A sequence ends after this token. */
    stopToken?: number;
    /** Start from the session's states, of one row, and not from the initial ones. */
    continued?: boolean;
}

export interface BeamOptions extends GenerateOptions {
    /** How many sequences to keep; 4 by default. */
    width?: number;
    /** How many to return, at most the width; 1 by default. */
    results?: number;
    /** The ranking divides by the length to this power; 0 by default. */
    lengthPenalty?: number;
}

const NO_TOKEN = -1;

function countOf(name: string, count: number): number {
    if (int64(name, count) < 0) throw invalid(`${name} is ${count}; expected 0 or more`);
    return count;
}

export abstract class SessionTokens extends SessionPorts {
    /** How `generate` draws from now on. A setting that is left out returns to its default. */
    setSampling({ temperature = 1, topK = 0, topP = 1, seed = 0 }: Sampling = {}): void {
        const r = runtime();
        r.check(
            r.c.rnn_session_set_sampling(
                this.handle,
                real("temperature", temperature),
                int64("topK", topK),
                real("topP", topP),
                int64("seed", seed),
            ),
        );
    }

    /**
     * Runs the prompt, of at least one token, and returns the tokens that it then draws, with the
     * stop token. The last has not been run, so it is the prompt with which `continued` goes on.
     */
    generate(prompt: Values, maxTokens: number, options: GenerateOptions = NO_OPTIONS): Int32Array {
        const count = this.#draw(prompt, countOf("maxTokens", maxTokens), options);
        const first = this.outgoing.address >> 2;
        return runtime().int32s.slice(first, first + count);
    }

    /**
     * As `generate`, but fills `out` up with -1 and returns how many it drew. After `reserve` it
     * allocates nothing, if both arrays are typed and no longer than `maxSteps`.
     */
    generateInto(prompt: Values, out: Int32Array, options: GenerateOptions = NO_OPTIONS): number {
        if (arrayTypeOf(out) !== "Int32Array") throw wrongType("out", out, "an Int32Array");
        const maxTokens = out.length;
        const count = this.#draw(prompt, maxTokens, options);
        this.outgoing.readIntegers(out, maxTokens);
        return count;
    }

    /**
     * The likeliest sequences after the prompt, the best first. There are fewer than were asked for
     * if no more are possible. The session is left as after `reset`.
     */
    beamSearch(prompt: Values, maxTokens: number, options: BeamOptions = NO_OPTIONS): Hypothesis[] {
        const r = runtime();
        const { handle } = this;
        const { width = 4, results = 1, lengthPenalty = 0, stopToken, continued } = options;
        if (int64("results", results) < 1 || results > int64("width", width))
            throw invalid(`results is ${results}; expected 1 to the width, ${width}`);
        const tokens = asElements("prompt", prompt, "s32");
        const promptCount = tokens.length;
        return r.borrowing((copies) => {
            const from = copies.array(tokens);
            const found = new Hypotheses(copies, results, countOf("maxTokens", maxTokens));
            r.check(
                r.c.rnn_beam_search(
                    handle,
                    from,
                    promptCount,
                    int32("stopToken", stopToken ?? NO_TOKEN),
                    width,
                    real("lengthPenalty", lengthPenalty),
                    found.tokens,
                    results * maxTokens,
                    found.logProbabilities,
                    results,
                    continued ? keys.CONTINUE : 0,
                ),
            );
            return found.list().filter(({ logProbability }) => logProbability !== -Infinity);
        });
    }

    /** Leaves the tokens in `outgoing`, and returns their number. */
    #draw(prompt: Values, maxTokens: number, { stopToken, continued }: GenerateOptions): number {
        const r = runtime();
        const { handle } = this;
        const tokens = asElements("prompt", prompt, "s32");
        const promptCount = tokens.length;
        const from = this.incoming.write(tokens);
        this.outgoing.reserve(maxTokens);
        return r.integer(
            r.c.rnn_generate(
                handle,
                from,
                promptCount,
                int32("stopToken", stopToken ?? NO_TOKEN),
                this.outgoing.address,
                maxTokens,
                r.result,
                continued ? keys.CONTINUE : 0,
            ),
        );
    }
}
