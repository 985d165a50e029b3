package rnnc;

import java.util.List;

/** What a session needs to know of its plan, which may be closed before it. */
record Sizes(EngineKind engine, List<Layer> layers, int input, int output, long parameters,
        int modelFlags, int stepMultiple, int outputSteps) {
    private static final int ONE_STEP = Native.RNN_LAST_STEP | Native.RNN_FINAL_STATE;
    /** About a millisecond on one core. */
    private static final long SHORT_CALL_PRODUCTS = 1 << 23;
    /** A step of even the smallest layer takes about as long as this many. */
    private static final long STEP_PRODUCTS = 1 << 9;

    /** The most steps times rows of a call that may pin its arrays, and so stall the collector. */
    long shortCallPositions() {
        if (engine != EngineKind.CPU || layers.isEmpty()) return 0;
        return SHORT_CALL_PRODUCTS / (parameters + input + output + layers.size() * STEP_PRODUCTS);
    }

    /** The input size of its layers; 0 for a graph, even one that streams. */
    int chainInput() {
        return layers.isEmpty() ? 0 : input;
    }

    /** What the C API gets. The model's flags fill in what the call's leave open. */
    int bitsOf(CallFlag[] flags) {
        int bits = CallFlag.combine(flags) & ~Native.RNN_AS_MODEL;
        bits = settle(bits, Native.RNN_BATCH_FIRST, CallFlag.STEPS_FIRST);
        return settle(bits, ONE_STEP, CallFlag.EVERY_STEP);
    }

    private int settle(int bits, int choices, CallFlag plain) {
        if ((bits & choices) != 0) return bits; // with `plain` as well, the library refuses the call
        return (bits & plain.code) != 0 ? bits & ~plain.code : bits | (modelFlags & choices);
    }

    /** Empty where the input is wrong, so that the library names the fault before memory ends. */
    float[] newOutput(int steps, int batch, int inputCount, int flags) {
        long positions = (long) steps * batch;
        if (input == 0 || steps < 0 || batch < 0 || inputCount % input != 0
                || inputCount / input != positions) {
            return new float[0];
        }
        boolean isOneStep = layers.isEmpty() ? outputSteps == 0 : (flags & ONE_STEP) != 0;
        long given = isOneStep ? 1 : (long) (steps / stepMultiple) * outputSteps;
        return Buffers.floats(given * batch * output);
    }

    /** Empty where there is no such layer, for the library to say so. */
    float[] newState(int index, State which, long rows) {
        if (index < 0 || index >= layers.size()) return new float[0];
        Layer layer = layers.get(index);
        int width = switch (which) {
            case HIDDEN, FINAL_HIDDEN_GRADIENT, INITIAL_HIDDEN_GRADIENT -> layer.hiddenStateSize();
            case CELL, FINAL_CELL_GRADIENT, INITIAL_CELL_GRADIENT -> layer.cellStateSize();
        };
        return Buffers.floats(rows * layer.directionCount() * width);
    }
}
