package rnnc;

import java.util.HashMap;
import java.util.Map;

/** How to compile a model. Each method returns these options; {@link Plan} checks the values. */
public final class Options {
    private final Map<Integer, Integer> values = new HashMap<>();

    /** Makes the default options. */
    public Options() {}

    /** Sets the most threads that a call uses. With 0, the default, the library chooses. */
    public Options threads(int count) {
        return set(Native.RNN_OPTION_THREADS, count);
    }

    /** Caps the instruction set. */
    public Options maxIsa(Isa isa) {
        return set(Native.RNN_OPTION_MAX_ISA, isa.code());
    }

    /** Sets the precision of weights and products, in place of the model's own. */
    public Options precision(Precision precision) {
        return set(Native.RNN_OPTION_PRECISION, precision.code());
    }

    /** Holds to the precision even in layers that would be faster in f32. */
    public Options forcePrecision(boolean isOn) {
        return set(Native.RNN_OPTION_FORCE_PRECISION, isOn ? 1 : 0);
    }

    /** Makes each call keep what {@link Session#backward} needs. */
    public Options training(boolean isOn) {
        return set(Native.RNN_OPTION_TRAINING, isOn ? 1 : 0);
    }

    /** Makes a training call keep far less, and the backward pass redo the rest. */
    public Options recompute(boolean isOn) {
        return set(Native.RNN_OPTION_RECOMPUTE, isOn ? 1 : 0);
    }

    /** Sets the steps by which the outputs of a stream that looks ahead may be late. */
    public Options maxDelay(int steps) {
        return set(Native.RNN_OPTION_MAX_DELAY, steps);
    }

    /** Makes sigmoid and tanh faster, and within 1e-4 in place of 1e-6. */
    public Options fastActivations(boolean isOn) {
        return set(Native.RNN_OPTION_FAST_ACTIVATIONS, isOn ? 1 : 0);
    }

    /** Makes sessions time each kernel, for {@link Session#takeProfile}. */
    public Options profile(boolean isOn) {
        return set(Native.RNN_OPTION_PROFILE, isOn ? 1 : 0);
    }

    long createPlan(Engine engine, Model model) {
        long options = Native.rnn_options_create();
        try {
            values.forEach((key, value) -> Native.rnn_options_set(options, key, value));
            return Native.rnn_plan_create(engine, model, options);
        } finally {
            Native.rnn_options_destroy(options);
        }
    }

    private Options set(int key, int value) {
        values.put(key, value);
        return this;
    }
}
