package rnnc;

/** A function of x. Its alpha (a) and beta (b) are layer options. */
public enum Activation implements Constant {
    /** x. */
    IDENTITY(Native.RNN_IDENTITY),
    /** x if positive, else a x; a is 0 by default. */
    RELU(Native.RNN_RELU),
    /** The hyperbolic tangent. */
    TANH(Native.RNN_TANH),
    /** 1 / (1 + exp(-x)). */
    SIGMOID(Native.RNN_SIGMOID),
    /** Over a whole row; for dense and activation layers only. */
    SOFTMAX(Native.RNN_SOFTMAX),
    /** The softmax's logarithm; for dense and activation layers only. */
    LOG_SOFTMAX(Native.RNN_LOG_SOFTMAX),
    /** x if positive, else a x; a is 0.01 by default. */
    LEAKY_RELU(Native.RNN_LEAKY_RELU),
    /** x if above a, else 0; a is 1 by default. */
    THRESHOLDED_RELU(Native.RNN_THRESHOLDED_RELU),
    /** x if positive, else a (exp(x) - 1); a is 1 by default. */
    ELU(Native.RNN_ELU),
    /** a x + b, clamped to 0..1; a is 0.2 and b 0.5 by default. */
    HARD_SIGMOID(Native.RNN_HARD_SIGMOID),
    /** a tanh(b x); both are 1 by default. */
    SCALED_TANH(Native.RNN_SCALED_TANH),
    /** a x + b; a is 1 and b 0 by default. */
    AFFINE(Native.RNN_AFFINE),
    /** x / (1 + abs(x)). */
    SOFTSIGN(Native.RNN_SOFTSIGN),
    /** log(1 + exp(x)). */
    SOFTPLUS(Native.RNN_SOFTPLUS);

    private final int code;

    Activation(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
