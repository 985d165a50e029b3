package rnnc;

import java.nio.FloatBuffer;
import java.nio.IntBuffer;

/** Connectionist temporal classification, which labels a sequence without aligning the labels. */
public final class Ctc {
    private Ctc() {}

    /**
     * {@return PyTorch's mean loss, for each row's labels} {@code gradient} gets that of the scores;
     * it may be null, or the scores' own array. A row whose labels do not fit into its steps makes
     * the loss infinite, and has a gradient of 0.
     */
    public static double loss(Scores scores, int blank, int[][] labels, float[] gradient) {
        if (labels.length != scores.batch) {
            throw new IllegalArgumentException(
                    "labels has " + labels.length + " rows; expected " + scores.batch);
        }
        return lossOf(scores, blank, Rows.pad(labels), gradient);
    }

    /**
     * As {@link #loss(Scores, int, int[][], float[])}, with labels of [batch, most labels], each row
     * filled up with negative numbers.
     */
    public static double loss(Scores scores, int blank, IntBuffer labels, FloatBuffer gradient) {
        return lossOf(scores, blank, Buffers.read(labels, "labels"),
                Buffers.written(gradient, "gradient"));
    }

    /**
     * {@return each row's labels} With a {@code beamWidth} of 0 they are those of its likeliest
     * path, and else the best of a prefix beam search.
     */
    public static int[][] decode(Scores scores, int blank, int beamWidth) {
        return decode(scores, blank, beamWidth, null);
    }

    /**
     * As {@link #decode(Scores, int, int)}. Unless it is null, {@code logProbabilities} gets one for
     * each row, which costs a further pass.
     */
    public static int[][] decode(Scores scores, int blank, int beamWidth, float[] logProbabilities) {
        int[] labels = scores.newOneForEachStep();
        Native.rnn_ctc_decode(scores.steps, scores.batch, scores.classes, scores.values,
                scores.lengths, blank, beamWidth, labels, logProbabilities, scores.flags);
        return Rows.split(labels, scores.batch, true);
    }

    private static double lossOf(Scores scores, int blank, Object labels, Object gradient) {
        double[] loss = new double[1];
        Native.rnn_ctc_loss(scores.steps, scores.batch, scores.classes, scores.values,
                scores.lengths, blank, labels, gradient, loss, scores.flags);
        return loss[0];
    }
}
