package rnnc;

import java.nio.FloatBuffer;
import java.nio.IntBuffer;

/**
 * A linear-chain conditional random field. Its transitions are [classes + 2, classes]: the scores
 * from each tag to the next, then those for starting, then those for ending. Minus infinity forbids
 * one.
 */
public final class Crf {
    private Crf() {}

    /**
     * {@return the mean over the rows of minus the log-likelihood} There is a tag for each step, in
     * the scores' layout. Either gradient may be null, and the first may be the scores' own array. A
     * row whose tags are forbidden makes the loss infinite, and adds nothing to the gradients.
     */
    public static double loss(Scores scores, float[] transitions, int[] tags, float[] gradient,
            float[] transitionGradient) {
        return lossOf(scores, transitions, tags, gradient, transitionGradient);
    }

    /** As {@link #loss(Scores, float[], int[], float[], float[])}. */
    public static double loss(Scores scores, FloatBuffer transitions, IntBuffer tags,
            FloatBuffer gradient, FloatBuffer transitionGradient) {
        return lossOf(scores, Buffers.read(transitions, "transitions"), Buffers.read(tags, "tags"),
                Buffers.written(gradient, "gradient"),
                Buffers.written(transitionGradient, "transitionGradient"));
    }

    /** {@return each row's likeliest tags} A row has none if every sequence is forbidden. */
    public static int[][] decode(Scores scores, float[] transitions) {
        return decode(scores, transitions, null);
    }

    /**
     * As {@link #decode(Scores, float[])}. Unless it is null, {@code logProbabilities} gets one for
     * each row, which costs a further pass.
     */
    public static int[][] decode(Scores scores, float[] transitions, float[] logProbabilities) {
        int[] tags = scores.newOneForEachStep();
        Native.rnn_crf_decode(scores.steps, scores.batch, scores.classes, scores.values,
                scores.lengths, transitions, tags, logProbabilities, scores.flags);
        return Rows.split(tags, scores.batch, scores.isBatchFirst());
    }

    private static double lossOf(Scores scores, Object transitions, Object tags, Object gradient,
            Object transitionGradient) {
        double[] loss = new double[1];
        Native.rnn_crf_loss(scores.steps, scores.batch, scores.classes, scores.values,
                scores.lengths, transitions, tags, gradient, transitionGradient, loss, scores.flags);
        return loss[0];
    }
}
