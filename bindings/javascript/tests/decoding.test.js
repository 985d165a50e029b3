// Generating, CTC and CRF, on numbers that can be worked out on paper.
import assert from "node:assert/strict";
import { test } from "node:test";
import { crfDecode, ctcDecode, Model } from "rnn-c";
import { assertClose, assertRefused, sessionOf, smallChain } from "./support.js";

/** Each row of the table has the probabilities of the tokens that follow one token. */
function bigrams() {
    const table = [0, 0.6, 0.4, 0.45, 0.25, 0.3, 0.05, 0.05, 0.9];
    const model = new Model(1);
    model.addEmbedding(3, 3);
    model.setWeights(0, "embedding_weights", table.map(Math.log));
    return sessionOf(model);
}

/** Each of `wanted` is a probability, and then the tokens. */
function assertFound(found, ...wanted) {
    assert.deepEqual(
        found.map(({ tokens }) => tokens),
        wanted.map(([, ...tokens]) => Int32Array.from(tokens)),
    );
    assertClose(
        found.map(({ logProbability }) => Math.exp(logProbability)),
        wanted.map(([probability]) => probability),
    );
}

test("each way to keep only the likeliest token follows it, up to the stop token", () => {
    const session = bigrams();
    for (const sampling of [{ temperature: 0 }, { topK: 1 }, { topP: 0.1 }]) {
        session.setSampling(sampling);
        assert.deepEqual(session.generate([2, 0], 5), Int32Array.of(1, 0, 1, 0, 1));
        assert.deepEqual(session.generate([0], 5, { stopToken: 0 }), Int32Array.of(1, 0));
    }
    const out = new Int32Array(4);
    assert.equal(session.generateInto([0], out, { stopToken: 0 }), 2);
    assert.deepEqual(out, Int32Array.of(1, 0, -1, -1));
});

test("draws follow the probabilities", () => {
    const session = bigrams();
    const counts = [0, 0, 0];
    for (let draw = 0; draw < 4000; draw++) counts[session.generate([1], 1)[0]]++;
    assertClose(counts, [1800, 1000, 1200], 0.06);
});

test("a seed gives one text in any pieces", () => {
    const model = new Model(1);
    model.addEmbedding(5, 8);
    model.addRecurrent("gru", 8);
    model.addDense(5);
    model.initializeWeights(1);
    const session = sessionOf(model);
    const draw = (seed, count, options) => {
        session.setSampling({ temperature: 0.3, seed });
        return [...session.generate([2], count, options)];
    };
    const whole = draw(2 ** 40, 60);
    assert.notDeepEqual(draw(0, 60), whole);
    const pieces = draw(2 ** 40, 2);
    while (pieces.length < 60)
        pieces.push(...session.generate(pieces.slice(-1), 2, { continued: true }));
    assert.deepEqual(pieces, whole);
});

test("a beam finds what the likeliest tokens miss, and ranks by length", () => {
    const session = bigrams();
    assertFound(session.beamSearch([0], 2, { width: 1 }), [0.27, 1, 0]);
    assertFound(session.beamSearch([0], 2, { results: 2 }), [0.36, 2, 2], [0.27, 1, 0]);
    assertFound(session.beamSearch([0], 2, { stopToken: 2 }), [0.4, 2]);
    assertFound(session.beamSearch([0], 2, { stopToken: 2, lengthPenalty: 1 }), [0.27, 1, 0]);
    assertFound(session.beamSearch([0], 1, { results: 4 }), [0.6, 1], [0.4, 2]);
});

test("CTC's likeliest labels need not be those of its likeliest path", () => {
    const [scores, probabilities] = [[0.6, 0.4, 0.6, 0.4], true];
    assertFound(ctcDecode(scores, 2, { probabilities }), [0.36]);
    assertFound(ctcDecode(scores, 2, { probabilities, beamWidth: 2 }), [0.64, 1]);
    assertFound(ctcDecode(scores.map(Math.log), 2, { blank: 1 }), [0.36, 0]);

    const rows = [0.1, 0.9, 0.8, 0.2, 0.3, 0.7, 0.4, 0.6, 1, 0, 1, 0];
    const options = { batch: 2, batchFirst: true, lengths: [3, 1], probabilities };
    assertFound(ctcDecode(rows, 2, options), [0.504, 1, 1], [0.6, 1]);
});

test("a CRF follows its transitions, in either layout", () => {
    // The tags must alternate, so that a row has two sequences.
    const transitions = [-Infinity, 0, 0, -Infinity, 0, 0, 0, 0];
    const options = { batch: 2, lengths: [3, 2], logProbabilities: true };
    const layouts = [
        [[1, 2, 1, 3, 1, 2, 4, 1, 1, 1, 1, 1], { ...options, batchFirst: true }],
        [[1, 2, 4, 1, 1, 3, 1, 1, 1, 2, 1, 1], options],
    ];
    for (const [weights, layout] of layouts) {
        const found = crfDecode(weights.map(Math.log), 2, transitions, layout);
        assertFound(found, [4 / 7, 1, 0, 1], [4 / 5, 0, 1]);
    }
    assert.deepEqual(crfDecode([0, 1], 2, transitions), [
        { tokens: Int32Array.of(1), logProbability: NaN },
    ]);
    assertFound(crfDecode([], 2, transitions, { logProbabilities: true }), [1]);
});

test("wrong arguments are named", () => {
    const session = bigrams();
    const refusals = [
        [() => session.setSampling({ topP: 0 }), /top_p is 0/],
        [() => session.generate([], 1), /prompt_count is 0/],
        [() => session.generate([3], 1), /prompt\[0\] is 3/],
        [() => session.generate([0], -1), /maxTokens is -1/],
        [() => session.generate([0], 1, { stopToken: 0.5 }), /stopToken is 0.5/],
        [() => session.beamSearch([0], 1, { results: 5 }), /results is 5/],
        [() => ctcDecode([0, 0, 0], 2), /scores has 3 elements/],
        [() => ctcDecode([0, 0], 2, { lengths: [] }), /lengths has 0 elements/],
        [() => ctcDecode([0, 0], 2, { blank: 2 }), /blank is 2/],
        [() => crfDecode([0, 0], 2, [0, 0, 0, 0]), /transition_count is 4; expected 8/],
    ];
    for (const [call, message] of refusals) assertRefused(call, "invalid_argument", message);
    assertRefused(() => session.generate([0], 2 ** 32 + 1), "out_of_memory", /allocate/);
    assertRefused(() => sessionOf(smallChain()).generate([0], 1), "unsupported", /cannot generate/);
    assert.throws(() => session.generateInto([0], [0]), TypeError);
});
