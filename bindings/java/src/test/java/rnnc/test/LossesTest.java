package rnnc.test;

import static org.junit.jupiter.api.Assertions.*;
import static rnnc.test.Support.*;

import org.junit.jupiter.api.Test;
import rnnc.*;

class LossesTest {
    private final Session session = new Session(new Plan(identity(), new Options().training(true)));
    private final float[] gradient = new float[2];

    private static Model identity() {
        Model model = new Model(2).addDense(2);
        model.weights(0, 0, Role.INPUT_WEIGHTS, Convention.PYTORCH).set(new float[] {1, 0, 0, 1});
        return model;
    }

    @Test
    void takesParametersAndWeights() {
        float[] output = session.execute(1, 1, new float[] {1, -4});
        float[] target = new float[2];
        assertEquals(2.5, session.loss(Loss.L1, output, target, null));
        assertEquals(2, session.loss(Loss.HUBER, direct(output), direct(target), null));
        float[] threshold = {2};
        float[] weights = {4, 1};
        assertEquals(4, session.loss(Loss.HUBER, output, target, gradient, threshold, weights));
        assertArrayEquals(new float[] {2, -1}, gradient);
        assertEquals(4,
                session.loss(Loss.HUBER, direct(output), direct(target), null, threshold, weights));
        assertRefused(Status.INVALID_ARGUMENT, "weight_count is 3",
                () -> session.loss(Loss.L1, output, target, null, null, new float[3]));
    }

    /** Smoothing makes the targets 3/4 and 1/4, and the weights make the second 3/4 too. */
    @Test
    void weighsAndSmoothsLabels() {
        float[] output = session.execute(1, 1, new float[] {(float) Math.log(3), 0});
        float[] weights = {1, 3};
        double expected = -0.75 * Math.log(0.75 * 0.25);
        assertEquals(expected,
                session.crossEntropy(output, new int[] {0}, gradient, weights, 0.5), TOLERANCE);
        assertArrayEquals(new float[] {0.375f, -0.375f}, gradient, TOLERANCE);
        assertEquals(expected,
                session.crossEntropy(direct(output), directInts(0), null, weights, 0.5), TOLERANCE);
    }
}
