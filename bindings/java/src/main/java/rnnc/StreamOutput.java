package rnnc;

import java.util.OptionalInt;
import java.util.function.IntToLongFunction;

/**
 * Where a stream's output has its steps and its rows.
 *
 * @param stepAxis empty if it is of the whole stream so far, as a final state is
 * @param rowAxis empty if it has no axis of rows
 * @param steps that it has for each {@link Session#stepMultiple} of the inputs
 * @param extraSteps that a whole run has beyond those; negative for fewer
 */
public record StreamOutput(OptionalInt stepAxis, OptionalInt rowAxis, long steps, long extraSteps) {
    static StreamOutput read(IntToLongFunction query) {
        return new StreamOutput(Port.axis(query.applyAsLong(Native.RNN_OUTPUT_STEP_AXIS)),
                Port.axis(query.applyAsLong(Native.RNN_OUTPUT_ROW_AXIS)),
                query.applyAsLong(Native.RNN_OUTPUT_STEPS),
                query.applyAsLong(Native.RNN_OUTPUT_EXTRA_STEPS));
    }
}
