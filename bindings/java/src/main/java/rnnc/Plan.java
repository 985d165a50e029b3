package rnnc;

import java.util.List;
import java.util.Set;

/**
 * A model, packed and compiled for an engine. Any number of threads may share it. It needs nothing
 * of the model or the engine once it is made, and later changes to the model do not reach it.
 */
public final class Plan extends Resource {
    final Sizes sizes;

    /** Compiles for the processor, with the default options. */
    public Plan(Model model) {
        this(model, new Options());
    }

    /** Compiles for the processor. */
    public Plan(Model model, Options options) {
        this(createOnCpu(model, options), EngineKind.CPU);
    }

    /** Compiles with the default options. */
    public Plan(Engine engine, Model model) {
        this(engine, model, new Options());
    }

    /** Compiles for any engine. */
    public Plan(Engine engine, Model model, Options options) {
        this(engine.kind(), engine, model, options);
    }

    // The kind comes first: once the handle exists, nothing may fail before it has an owner.
    private Plan(EngineKind kind, Engine engine, Model model, Options options) {
        this(options.createPlan(engine, model), kind);
    }

    private Plan(long address, EngineKind kind) {
        super(address, Native::rnn_plan_destroy);
        List<Layer> layers = Layer.list(query(Native.RNN_PLAN_LAYER_COUNT),
                (layer, key) -> Native.rnn_plan_query_layer(this, layer, key), true);
        int inputSize = (int) query(Native.RNN_PLAN_INPUT_SIZE);
        // Any other graph may not know its multiple, and a chain has no use for one.
        boolean executesGraph = layers.isEmpty() && inputSize != 0;
        sizes = new Sizes(kind, layers, inputSize, (int) query(Native.RNN_PLAN_OUTPUT_SIZE),
                query(Native.RNN_PLAN_PARAMETER_COUNT), (int) query(Native.RNN_PLAN_CALL_FLAGS),
                executesGraph ? stepMultiple() : 1, (int) query(Native.RNN_PLAN_OUTPUT_STEPS));
    }

    /** {@return the layers} */
    public List<Layer> layers() {
        return sizes.layers();
    }

    /** {@return the width of its input} */
    public int inputSize() {
        return sizes.input();
    }

    /** {@return the width of its output} */
    public int outputSize() {
        return sizes.output();
    }

    /** {@return the number of weights, which is the length of the flat gradient} */
    public long parameterCount() {
        return sizes.parameters();
    }

    /** {@return the model's {@link Model#callFlags}} */
    public Set<CallFlag> callFlags() {
        return CallFlag.setOf(sizes.modelFlags());
    }

    /** {@return the number of token ids; 0 unless it takes them} */
    public int vocabularySize() {
        return (int) query(Native.RNN_PLAN_VOCABULARY_SIZE);
    }

    /** {@return whether a call needs {@link Session#setAttention}} */
    public boolean usesAttention() {
        return query(Native.RNN_PLAN_USES_ATTENTION) != 0;
    }

    /** {@return whether a sequence may be fed in chunks} */
    public boolean isForwardOnly() {
        return query(Native.RNN_PLAN_FORWARD_ONLY) != 0;
    }

    /**
     * {@return the steps of its input by which a stream's outputs are late, or else 0} It is {@link
     * Status#INVALID_STATE} where only a prepared session can know.
     */
    public int delay() {
        return (int) query(Native.RNN_PLAN_DELAY);
    }

    /** {@return the steps of which every chunk is a multiple} It fails where {@link #delay} does. */
    public int stepMultiple() {
        return (int) query(Native.RNN_PLAN_STEP_MULTIPLE);
    }

    /** {@return the output's steps for each {@link #stepMultiple}; 0 for one in each call} */
    public int outputSteps() {
        return sizes.outputSteps();
    }

    /** {@return whether it was made with {@link Options#training}} */
    public boolean isTraining() {
        return query(Native.RNN_PLAN_TRAINING) != 0;
    }

    /** {@return the instruction set of its code} */
    public Isa isa() {
        return Codes.find(Isa.values(), query(Native.RNN_PLAN_ISA));
    }

    /** {@return the precision of its weights and products} */
    public Precision precision() {
        return Codes.find(Precision.values(), query(Native.RNN_PLAN_PRECISION));
    }

    /** {@return the most threads that a call uses} */
    public int threads() {
        return (int) query(Native.RNN_PLAN_THREADS);
    }

    /** {@return the size of its weights and generated code} */
    public long bytes() {
        return query(Native.RNN_PLAN_BYTES);
    }

    /** {@return the bytes that {@link Session#setScratch} needs for any call up to these sizes} */
    public long scratchBytes(int maxSteps, int maxBatch) {
        return Native.rnn_plan_get_scratch_bytes(this, maxSteps, maxBatch);
    }

    /** {@return its kernels and schedules, for people} */
    public String describe() {
        return Native.rnn_plan_describe(this);
    }

    /**
     * Replaces a training plan's weights by those of a model with the same layers. Older records
     * can no longer be differentiated.
     */
    public void setWeights(Model model) {
        Native.rnn_plan_set_weights(this, model);
    }

    /** Copies a training plan's weights into a model with the same layers. */
    public void getWeights(Model model) {
        Native.rnn_plan_get_weights(this, model);
    }

    @Override
    String summary() {
        return Layer.summarize(layers(), sizes.chainInput(), precision(), callFlags())
                + (isTraining() ? ", training" : "");
    }

    private long query(int key) {
        return Native.rnn_plan_query(this, key);
    }

    private static long createOnCpu(Model model, Options options) {
        try (Engine engine = Engine.cpu()) {
            return options.createPlan(engine, model);
        }
    }
}
