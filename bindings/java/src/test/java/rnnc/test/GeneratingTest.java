package rnnc.test;

import static org.junit.jupiter.api.Assertions.*;
import static rnnc.Session.NO_TOKEN;
import static rnnc.test.Support.*;

import com.sun.management.ThreadMXBean;
import java.lang.management.ManagementFactory;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import rnnc.*;

class GeneratingTest {
    private static final int[] PROMPT = {0};

    private final Session session = markovChain();

    /** A row of its embedding has the chances of the tokens that follow one. */
    private static Session markovChain() {
        float[] table = {0.1f, 0.5f, 0.4f, 0.3f, 0.3f, 0.4f, 0.9f, 0.05f, 0.05f};
        for (int at = 0; at < table.length; at++) table[at] = (float) Math.log(table[at]);
        Model model = new Model(1).addEmbedding(3, 3);
        model.weights(0, 0, Role.EMBEDDING_WEIGHTS, Convention.PYTORCH).set(table);
        return sessionOf(model);
    }

    @Test
    void takesTheLikeliestTokensUpToTheStopToken() {
        session.setSampling(0, 0, 1, 0);
        assertArrayEquals(new int[] {1, 2, 0, 1}, session.generate(PROMPT, 4, NO_TOKEN));
        assertArrayEquals(new int[] {1, 2}, session.generate(PROMPT, 4, 2));
        session.setSampling(1, 1, 1, 0);
        int[] tokens = new int[4];
        assertEquals(3, session.generate(PROMPT, tokens, 0));
        assertArrayEquals(new int[] {1, 2, 0, -1}, tokens);
    }

    @Test
    void givesOneTextForASeedInAnyPieces() {
        Session lstm = sessionOf(new Model(1).addEmbedding(5, 8).addRecurrent(Cell.LSTM, 5)
                .initializeWeights(1));
        lstm.setSampling(0.1, 0, 1, 7);
        int[] whole = lstm.generate(PROMPT, 40, NO_TOKEN);
        lstm.setSampling(0.1, 0, 1, 8);
        assertFalse(Arrays.equals(whole, lstm.generate(PROMPT, 40, NO_TOKEN)));
        lstm.setSampling(0.1, 0, 1, 7);
        lstm.reset();
        IntBuffer text = directInts(new int[41]);
        for (int at = 0; at < 40; at += 2) {
            lstm.generate(text.slice(at, 1), text.slice(at + 1, 2), NO_TOKEN, CallFlag.CONTINUE);
        }
        assertEquals(IntBuffer.wrap(whole), text.position(1));
    }

    @Test
    void generatesIntoABufferWithoutAllocating() {
        ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
        IntBuffer prompt = directInts(0);
        IntBuffer tokens = directInts(new int[8]);
        CallFlag[] flags = {CallFlag.CONTINUE};
        long allocated = -1;
        for (int round = 0; round < 3; round++) { // the first rounds link the call sites
            long before = threads.getCurrentThreadAllocatedBytes();
            session.generate(prompt, tokens, NO_TOKEN, flags);
            allocated = threads.getCurrentThreadAllocatedBytes() - before;
        }
        assertEquals(0, allocated);
    }

    @Test
    void findsWithABeamWhatTheLikeliestTokensMiss() {
        List<Hypothesis> found = session.beamSearch(PROMPT, 2, new BeamSearch().results(2));
        assertArrayEquals(new int[][] {{2, 0}, {1, 2}},
                found.stream().map(Hypothesis::tokens).toArray());
        assertEquals(Math.log(0.36), found.get(0).logProbability(), TOLERANCE);
        assertArrayEquals(new int[] {1, 2}, best(new BeamSearch().width(1)));
        assertArrayEquals(new int[] {1}, best(new BeamSearch().stopToken(1)));
        assertArrayEquals(new int[] {2, 0}, best(new BeamSearch().stopToken(1).lengthPenalty(1)));
        assertEquals(3, session.beamSearch(PROMPT, 1, new BeamSearch().results(4)).size());
    }

    @Test
    void namesWrongArguments() {
        Status wrong = Status.INVALID_ARGUMENT;
        assertRefused(wrong, "top_p is 0", () -> session.setSampling(1, 0, 0, 0));
        assertRefused(wrong, "prompt[0] is 3", () -> session.generate(new int[] {3}, 1, NO_TOKEN));
        assertRefused(wrong, "result_count is 5", () -> best(new BeamSearch().results(5)));
        assertSays(IllegalArgumentException.class, "maxTokens is -1",
                () -> session.generate(PROMPT, -1, NO_TOKEN));
        assertSays(IllegalArgumentException.class, "tokens is a read-only",
                () -> session.generate(directInts(0), directInts(0).asReadOnlyBuffer(), NO_TOKEN));
    }

    private int[] best(BeamSearch search) {
        return session.beamSearch(PROMPT, 2, search).get(0).tokens();
    }
}
