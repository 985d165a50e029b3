package rnnc;

import java.util.EnumSet;
import java.util.Set;

/**
 * Changes what one call does. A call also has its model's {@link Model#callFlags}, unless it names
 * a layout or steps of its own.
 */
public enum CallFlag {
    /** Start from the session's states, not the model's initial ones. */
    CONTINUE(Native.RNN_CONTINUE),
    /** Arrays are [batch, steps, width] in place of [steps, batch, width]. */
    BATCH_FIRST(Native.RNN_BATCH_FIRST),
    /** Each row runs to its own length, as set in the session. */
    USE_LENGTHS(Native.RNN_USE_LENGTHS),
    /** The output is [batch, width], from each row's last valid step. */
    LAST_STEP(Native.RNN_LAST_STEP),
    /** The output is [batch, width], from the last recurrent layer's final states. */
    FINAL_STATE(Native.RNN_FINAL_STATE),
    /** A training plan runs as for inference. */
    NO_RECORD(Native.RNN_NO_RECORD),
    /** A backward pass adds to the weights' gradients, and does not replace them. */
    ACCUMULATE(Native.RNN_ACCUMULATE),
    /** Arrays are [steps, batch, width], even if the model has {@link #BATCH_FIRST}. */
    STEPS_FIRST(1 << 29),
    /** The output has every step, even if the model has {@link #LAST_STEP} or {@link #FINAL_STATE}. */
    EVERY_STEP(1 << 30),
    /** Changes nothing, since every call follows its model here. In C, a call must ask for that. */
    AS_MODEL(Native.RNN_AS_MODEL),
    /**
     * A stream's input has ended, and its late outputs follow. The input's steps are counted, but
     * not read. A row that was flushed takes no other steps until it is reset.
     */
    FLUSH(Native.RNN_FLUSH),
    /** {@link Scores} hold probabilities, as from a softmax. */
    PROBABILITIES(Native.RNN_PROBABILITIES);

    final int code;

    CallFlag(int code) {
        this.code = code;
    }

    static int combine(CallFlag[] flags) {
        int bits = 0;
        for (CallFlag flag : flags) bits |= flag.code;
        return bits;
    }

    static Set<CallFlag> setOf(long bits) {
        Set<CallFlag> flags = EnumSet.allOf(CallFlag.class);
        flags.removeIf(flag -> (bits & flag.code) == 0);
        return flags;
    }
}
