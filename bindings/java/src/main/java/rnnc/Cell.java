package rnnc;

/** The equations of a recurrent layer. */
public enum Cell implements Constant {
    /** One activation, tanh unless an option names another. */
    VANILLA(Native.RNN_CELL_VANILLA),
    /** Long short-term memory. */
    LSTM(Native.RNN_CELL_LSTM),
    /** A GRU that resets before the product: ONNX's default. */
    GRU(Native.RNN_CELL_GRU),
    /** "Linear before reset": PyTorch's GRU, and Keras's default. */
    LBR_GRU(Native.RNN_CELL_LBR_GRU),
    /** A GRU whose update gate takes the session's attention. */
    AUGRU(Native.RNN_CELL_AUGRU),
    /** The same, linear before reset. */
    LBR_AUGRU(Native.RNN_CELL_LBR_AUGRU),
    /** The minimal gated unit. */
    MGU(Native.RNN_CELL_MGU);

    private final int code;

    Cell(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
