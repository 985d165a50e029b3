package rnnc;

/** A gate order and an orientation, for G gates, I inputs, H hidden units and P outputs. */
public enum Convention implements Constant {
    /** PyTorch's gate order; input [G*H, I], hidden [G*H, P], projection [P, H]. */
    PYTORCH(Native.RNN_PYTORCH),
    /** ONNX's gate order; oriented as PyTorch's. */
    ONNX(Native.RNN_ONNX),
    /** Keras's gate order; input [I, G*H], hidden [P, G*H], projection [H, P]. */
    KERAS(Native.RNN_KERAS),
    /** oneDNN's gate order; oriented as Keras's. */
    ONEDNN(Native.RNN_ONEDNN);

    private final int code;

    Convention(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
