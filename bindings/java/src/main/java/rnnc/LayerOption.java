package rnnc;

/** A setting of one layer. Setting an activation resets its alpha and beta, so set it first. */
public enum LayerOption implements Constant {
    /** Of an LSTM or a GRU; the sigmoid by default. */
    GATE_ACTIVATION(Native.RNN_LAYER_GATE_ACTIVATION),
    /** The gate activation's alpha. */
    GATE_ALPHA(Native.RNN_LAYER_GATE_ALPHA),
    /** The gate activation's beta. */
    GATE_BETA(Native.RNN_LAYER_GATE_BETA),
    /** Of an LSTM or a GRU; tanh by default. */
    CANDIDATE_ACTIVATION(Native.RNN_LAYER_CANDIDATE_ACTIVATION),
    /** The candidate activation's alpha. */
    CANDIDATE_ALPHA(Native.RNN_LAYER_CANDIDATE_ALPHA),
    /** The candidate activation's beta. */
    CANDIDATE_BETA(Native.RNN_LAYER_CANDIDATE_BETA),
    /** Of an LSTM's cell state, a vanilla cell, or a dense or activation layer. */
    OUTPUT_ACTIVATION(Native.RNN_LAYER_OUTPUT_ACTIVATION),
    /** The output activation's alpha. */
    OUTPUT_ALPHA(Native.RNN_LAYER_OUTPUT_ALPHA),
    /** The output activation's beta. */
    OUTPUT_BETA(Native.RNN_LAYER_OUTPUT_BETA),
    /** Bounds each gate's pre-activation; infinity by default. */
    CLIP(Native.RNN_LAYER_CLIP),
    /** 1: an LSTM's forget gate is 1 - its input gate. */
    COUPLED_GATES(Native.RNN_LAYER_COUPLED_GATES),
    /** 1: each direction reads only the same direction below. Set it before the weights. */
    TOWERS(Native.RNN_LAYER_TOWERS),
    /** What a normalization adds to the variance. */
    EPSILON(Native.RNN_LAYER_EPSILON);

    private final int code;

    LayerOption(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
