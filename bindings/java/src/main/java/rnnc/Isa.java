package rnnc;

/** A family of instruction sets, with whichever of its extensions the processor has. */
public enum Isa implements Constant {
    /** The widest that the processor has and the library was tested on. */
    BEST(Native.RNN_ISA_BEST),
    /** Plain compiled code, for any processor. */
    PORTABLE(Native.RNN_ISA_PORTABLE),
    /** AVX2. */
    AVX2(Native.RNN_ISA_AVX2),
    /** AVX-512. */
    AVX512(Native.RNN_ISA_AVX512),
    /** AMX, for inference in bf16 and int8. */
    AMX(Native.RNN_ISA_AMX);

    private final int code;

    Isa(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
