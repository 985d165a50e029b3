package rnnc;

/** A rule for changing weights. Both follow PyTorch's. */
public enum OptimizerKind implements Constant {
    /** Stochastic gradient descent, with optional momentum. */
    SGD(Native.RNN_SGD),
    /** Adam with decoupled weight decay. */
    ADAMW(Native.RNN_ADAMW);

    private final int code;

    OptimizerKind(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
