package rnnc;

/** What a layer does. */
public enum LayerKind implements Constant {
    /** Runs a cell over the steps. */
    RECURRENT(Native.RNN_RECURRENT_LAYER),
    /** A matrix, a bias and an activation, at each step. */
    DENSE(Native.RNN_DENSE_LAYER),
    /** An activation alone. */
    ACTIVATION(Native.RNN_ACTIVATION_LAYER),
    /** Looks up a vector for each token id. */
    EMBEDDING(Native.RNN_EMBEDDING_LAYER),
    /** Layer normalization, across each step's numbers. */
    NORMALIZATION(Native.RNN_NORMALIZATION_LAYER);

    private final int code;

    LayerKind(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
