package rnnc;

/** One of a layer's arrays of weights. */
public enum Role implements Constant {
    /** The matrix on the input; a dense layer has one too. */
    INPUT_WEIGHTS(Native.RNN_INPUT_WEIGHTS),
    /** The matrix on the hidden state. */
    HIDDEN_WEIGHTS(Native.RNN_HIDDEN_WEIGHTS),
    /** [G*H], zero until set; a dense layer has one too. */
    INPUT_BIAS(Native.RNN_INPUT_BIAS),
    /** [G*H], zero until set. */
    HIDDEN_BIAS(Native.RNN_HIDDEN_BIAS),
    /** An LSTM's [3*H], absent until set. */
    PEEPHOLE_WEIGHTS(Native.RNN_PEEPHOLE_WEIGHTS),
    /** The matrix of an LSTM with projection. */
    PROJECTION_WEIGHTS(Native.RNN_PROJECTION_WEIGHTS),
    /** [vocabulary size, output size] in every convention. */
    EMBEDDING_WEIGHTS(Native.RNN_EMBEDDING_WEIGHTS),
    /** [P], the hidden state in which every row starts; zero until set. */
    INITIAL_HIDDEN(Native.RNN_INITIAL_HIDDEN),
    /** [H], the cell state in which every row starts; zero until set. */
    INITIAL_CELL(Native.RNN_INITIAL_CELL),
    /** [I], a normalization's factors; one until set. */
    NORMALIZATION_WEIGHTS(Native.RNN_NORMALIZATION_WEIGHTS),
    /** [I], a normalization's bias; zero until set. */
    NORMALIZATION_BIAS(Native.RNN_NORMALIZATION_BIAS);

    private final int code;

    Role(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
