package rnnc;

/** The number format of matrices and their products. All else is always in f32. */
public enum Precision implements Constant {
    /** 32-bit floats. */
    F32(Native.RNN_F32),
    /** Brain floats. It also trains. */
    BF16(Native.RNN_BF16),
    /** Half floats. It also trains. */
    F16(Native.RNN_F16),
    /** 8-bit integers, with scales that the library finds. */
    INT8(Native.RNN_INT8),
    /** 16-bit integers, with scales that the library finds. */
    INT16(Native.RNN_INT16),
    /** 8-bit integers, with the model's fixed scales, as in oneDNN. */
    STATIC_INT8(Native.RNN_STATIC_INT8);

    private final int code;

    Precision(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
