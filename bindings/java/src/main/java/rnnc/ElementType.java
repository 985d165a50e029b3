package rnnc;

/** What a tensor holds. A code is round(scale x + shift), saturated. */
public enum ElementType implements Constant {
    /** 32-bit floats. */
    F32(Native.RNN_TYPE_F32),
    /** Brain floats. */
    BF16(Native.RNN_TYPE_BF16),
    /** Half floats. */
    F16(Native.RNN_TYPE_F16),
    /** Unsigned 8-bit codes. */
    U8(Native.RNN_TYPE_U8),
    /** Signed 8-bit codes. */
    S8(Native.RNN_TYPE_S8),
    /** Signed 16-bit codes. */
    S16(Native.RNN_TYPE_S16),
    /** Token ids. */
    S32(Native.RNN_TYPE_S32);

    private final int code;

    ElementType(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
