package rnnc;

import java.nio.FloatBuffer;
import java.util.Objects;

/**
 * A view of any model's output, [steps, batch, classes], for {@link Ctc} and {@link Crf}. Its flags
 * are {@link CallFlag#BATCH_FIRST} and {@link CallFlag#PROBABILITIES}.
 */
public final class Scores {
    final int steps;
    final int batch;
    final int classes;
    final Object values;
    final int flags;
    int[] lengths;
    private final int valueCount;

    /** Refers to an array, which each call reads anew. */
    public Scores(int steps, int batch, int classes, float[] values, CallFlag... flags) {
        this(steps, batch, classes, Objects.requireNonNull(values, "values"), values.length, flags);
    }

    /** Refers to what now remains of a direct buffer, which is never copied. */
    public Scores(int steps, int batch, int classes, FloatBuffer values, CallFlag... flags) {
        this(steps, batch, classes, Buffers.read(Objects.requireNonNull(values, "values"), "values"),
                values.remaining(), flags);
    }

    private Scores(
            int steps, int batch, int classes, Object values, int valueCount, CallFlag[] flags) {
        this.steps = steps;
        this.batch = batch;
        this.classes = classes;
        this.values = values;
        this.valueCount = valueCount;
        this.flags = CallFlag.combine(flags);
    }

    /** Sets each row's number of steps, and returns these scores. Without it, a row has all. */
    public Scores lengths(int... lengths) {
        this.lengths = lengths;
        return this;
    }

    boolean isBatchFirst() {
        return (flags & Native.RNN_BATCH_FIRST) != 0;
    }

    /** Empty where the sizes are wrong, so that the library names the fault before memory ends. */
    int[] newOneForEachStep() {
        long count = (long) steps * batch;
        return new int[count >= 0 && count <= valueCount ? (int) count : 0];
    }
}
