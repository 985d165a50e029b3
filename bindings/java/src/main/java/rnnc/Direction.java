package rnnc;

/** The order in which a recurrent layer reads the steps. */
public enum Direction implements Constant {
    /** First to last. */
    FORWARD(Native.RNN_FORWARD),
    /** Last to first. */
    REVERSE(Native.RNN_REVERSE),
    /** Both; the output is the forward half, then the reverse half. */
    BIDIRECTIONAL_CONCAT(Native.RNN_BIDIRECTIONAL_CONCAT),
    /** Both; the output is their sum. */
    BIDIRECTIONAL_SUM(Native.RNN_BIDIRECTIONAL_SUM);

    private final int code;

    Direction(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
