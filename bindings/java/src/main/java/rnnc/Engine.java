package rnnc;

/** A device. Any number of threads may share it. */
public final class Engine extends Resource {
    Engine(long address) {
        super(address, Native::rnn_engine_destroy);
    }

    /** Opens the device with an {@code index} below {@link #count}, and reads the environment. */
    public Engine(EngineKind kind, int index) {
        this(Native.rnn_engine_create(kind.code(), index));
    }

    /** {@return a new engine for the processor} */
    public static Engine cpu() {
        return new Engine(EngineKind.CPU, 0);
    }

    /** {@return how many devices of a kind this machine has} */
    public static int count(EngineKind kind) {
        return (int) Native.rnn_engine_count(kind.code());
    }

    /** {@return the family of its device} */
    public EngineKind kind() {
        return Codes.find(EngineKind.values(), query(Native.RNN_ENGINE_KIND));
    }

    /** {@return the widest that {@link Isa#BEST} reaches} */
    public Isa defaultIsa() {
        return Codes.find(Isa.values(), query(Native.RNN_ENGINE_DEFAULT_ISA));
    }

    /** {@return the widest that {@link Options#maxIsa} can reach} */
    public Isa maxIsa() {
        return Codes.find(Isa.values(), query(Native.RNN_ENGINE_MAX_ISA));
    }

    /** {@return the most threads that a plan uses unless told otherwise} */
    public int threads() {
        return (int) query(Native.RNN_ENGINE_THREADS);
    }

    /** {@return a description for people} */
    public String describe() {
        return Native.rnn_engine_describe(this);
    }

    @Override
    String summary() {
        return describe();
    }

    private long query(int key) {
        return Native.rnn_engine_query(this, key);
    }
}
