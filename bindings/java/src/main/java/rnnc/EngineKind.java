package rnnc;

/** A family of devices. */
public enum EngineKind implements Constant {
    /** The processor. */
    CPU(Native.RNN_ENGINE_CPU),
    /** An OpenCL device. */
    OPENCL(Native.RNN_ENGINE_OPENCL);

    private final int code;

    EngineKind(int code) {
        this.code = code;
    }

    @Override
    public int code() {
        return code;
    }
}
