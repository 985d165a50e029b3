package rnnc;

/** One of a layer's states, or a gradient of one. Each is [directions, batch, width]. */
public enum State implements Constant {
    /** The hidden state. */
    HIDDEN(Native.RNN_HIDDEN),
    /** An LSTM's cell state. */
    CELL(Native.RNN_CELL),
    /** Set it before a backward pass, which leaves it zero again. */
    FINAL_HIDDEN_GRADIENT(Native.RNN_FINAL_HIDDEN_GRADIENT),
    /** Set it before a backward pass, which leaves it zero again. */
    FINAL_CELL_GRADIENT(Native.RNN_FINAL_CELL_GRADIENT),
    /** Read it after a backward pass. */
    INITIAL_HIDDEN_GRADIENT(Native.RNN_INITIAL_HIDDEN_GRADIENT),
    /** Read it after a backward pass. */
    INITIAL_CELL_GRADIENT(Native.RNN_INITIAL_CELL_GRADIENT);

    private final int code;

    State(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
