package rnnc.test;

import static org.junit.jupiter.api.Assertions.*;
import static rnnc.test.Support.*;

import java.nio.FloatBuffer;
import org.junit.jupiter.api.Test;
import rnnc.*;

class LabellingTest {
    private static final float NEVER = Float.NEGATIVE_INFINITY;

    private final Scores twoSteps =
            new Scores(2, 1, 2, direct(0.6f, 0.4f, 0.6f, 0.4f), CallFlag.PROBABILITIES);

    @Test
    void findsLabelsThatTheLikeliestPathLacks() {
        float[] chance = new float[1];
        assertArrayEquals(new int[][] {{}}, Ctc.decode(twoSteps, 0, 0));
        assertArrayEquals(new int[][] {{1}}, Ctc.decode(twoSteps, 0, 2, chance));
        assertEquals(Math.log(0.64), chance[0], TOLERANCE);
        assertEquals(-Math.log(0.64), Ctc.loss(twoSteps, 0, directInts(1, -1), null), TOLERANCE);
    }

    /** Of four equally likely paths, three give the label and one gives none. */
    @Test
    void takesRaggedLabels() {
        float[] values = new float[8];
        Scores scores = new Scores(2, 2, 2, values, CallFlag.BATCH_FIRST);
        double loss = Ctc.loss(scores, 0, new int[][] {{1}, {}}, values);
        assertEquals(-Math.log(0.75 * 0.25) / 2, loss, TOLERANCE);
        float twelfth = 1f / 12;
        assertArrayEquals(
                new float[] {twelfth, -twelfth, twelfth, -twelfth, -0.25f, 0.25f, -0.25f, 0.25f},
                values, TOLERANCE);
    }

    @Test
    void followsACrfsTransitionsInBothLayouts() {
        float[] alternate = {NEVER, 0, 0, NEVER, 0, NEVER, 0, 0};
        int[][] expected = {{0, 1, 0}, {0, 1}};
        assertArrayEquals(expected, Crf.decode(new Scores(3, 2, 2, wave(12)).lengths(3, 2), alternate));
        assertArrayEquals(expected, Crf.decode(
                new Scores(3, 2, 2, wave(12), CallFlag.BATCH_FIRST).lengths(3, 2), alternate));
    }

    /** With transitions of 0, the steps are independent. */
    @Test
    void givesACrfsLossAndGradients() {
        float[] transitions = new float[8];
        float[] chance = new float[1];
        assertArrayEquals(new int[][] {{0, 0}}, Crf.decode(twoSteps, transitions, chance));
        assertEquals(Math.log(0.36), chance[0], TOLERANCE);
        FloatBuffer ofTransitions = direct(transitions);
        assertEquals(-Math.log(0.24),
                Crf.loss(twoSteps, direct(transitions), directInts(0, 1), null, ofTransitions),
                TOLERANCE);
        assertArrayEquals(new float[] {0.36f, -0.76f, 0.24f, 0.16f, -0.4f, 0.4f, 0.6f, -0.6f},
                contents(ofTransitions), TOLERANCE);
        float[] values = new float[4];
        Crf.loss(new Scores(2, 1, 2, values), transitions, new int[] {0, 1}, values, null);
        assertArrayEquals(new float[] {-0.5f, 0.5f, 0.5f, -0.5f}, values, TOLERANCE);
    }

    @Test
    void namesWrongArguments() {
        Status wrong = Status.INVALID_ARGUMENT;
        assertRefused(wrong, "the blank", () -> Ctc.loss(twoSteps, 0, new int[][] {{0}}, null));
        assertRefused(wrong, "transition_count is 4", () -> Crf.decode(twoSteps, new float[4]));
        assertRefused(wrong, "score_count is 4",
                () -> Ctc.decode(new Scores(50_000, 50_000, 2, wave(4)), 0, 0));
        assertSays(IllegalArgumentException.class, "labels has 2 rows; expected 1",
                () -> Ctc.loss(twoSteps, 0, new int[][] {{1}, {1}}, null));
    }
}
