package rnnc;

/** How a call ended. */
public enum Status implements Constant {
    /** Success. No exception has this status. */
    OK(Native.RNN_OK),
    /** An argument was not what the call expects. */
    INVALID_ARGUMENT(Native.RNN_INVALID_ARGUMENT),
    /** The engine or the plan cannot do this. */
    UNSUPPORTED(Native.RNN_UNSUPPORTED),
    /** Native memory ran out. */
    OUT_OF_MEMORY(Native.RNN_OUT_OF_MEMORY),
    /** A size is past one of the library's limits. */
    LIMIT_EXCEEDED(Native.RNN_LIMIT_EXCEEDED),
    /** The file is not a model that can be read. */
    BAD_FILE(Native.RNN_BAD_FILE),
    /** The system could not read or write a file. */
    IO_ERROR(Native.RNN_IO_ERROR),
    /** The device or its driver failed. */
    DEVICE_ERROR(Native.RNN_DEVICE_ERROR),
    /** A fault in the library. */
    INTERNAL_ERROR(Native.RNN_INTERNAL_ERROR),
    /** The calls before this one have not prepared for it. */
    INVALID_STATE(Native.RNN_INVALID_STATE),
    /** Another thread is using the object. */
    BUSY(Native.RNN_BUSY),
    /** Gradients, a loss or weights are NaN or infinite, or would be. */
    NOT_FINITE(Native.RNN_NOT_FINITE);

    private final int code;

    Status(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
