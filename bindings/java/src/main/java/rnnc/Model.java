package rnnc;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.LongStream;

/**
 * A chain of layers or a graph of nodes, with its weights. Threads may share it; their calls take
 * turns.
 *
 * <p>Layers are numbered from 0 in the order added. A {@code directionIndex} is 0, or 1 for the
 * reverse half of a bidirectional layer.
 */
public final class Model extends Resource {
    /** The {@code directionIndex} of a layer option that holds for both directions. */
    public static final int ALL_DIRECTIONS = Native.RNN_ALL_DIRECTIONS;

    /** Joining takes two models' turns, which two threads must not take in opposite orders. */
    private static final Object JOINING = new Object();

    private Model(long address, ReentrantLock turn) {
        super(address, Native::rnn_model_destroy, turn);
    }

    /** Makes a model with no layers yet. For token ids, {@code inputSize} is 1. */
    public Model(int inputSize) {
        this(Native.rnn_model_create(inputSize), new ReentrantLock());
    }

    /** Makes a graph with no ports, constants or nodes yet. They may be added in any order. */
    public static Model graph() {
        return new Model(Native.rnn_model_create_graph(), new ReentrantLock());
    }

    /** Reads ONNX, a saved model, a state dict in safetensors, or an audio model. */
    public static Model load(Path path) {
        return load(path, null);
    }

    /** Reads the modules or nodes that {@code selection} chains: "lstm,head:tanh" or "#0,#1". */
    public static Model load(Path path, String selection) {
        return new Model(Native.rnn_model_load(fileName(path), selection), new ReentrantLock());
    }

    /** Reads a file's bytes. */
    public static Model load(byte[] bytes) {
        return load(bytes, null);
    }

    /** Reads a file's bytes. {@code selection} is null for the whole file. */
    public static Model load(byte[] bytes, String selection) {
        return new Model(Native.rnn_model_load_memory(bytes, selection), new ReentrantLock());
    }

    /** Reads a file's bytes, in a buffer of either order. {@code selection} may be null. */
    public static Model load(ByteBuffer bytes, String selection) {
        Object file = Buffers.remaining(bytes, ByteOrder.nativeOrder(), "bytes");
        return new Model(Native.rnn_model_load_memory(file, selection), new ReentrantLock());
    }

    /** Replaces the file atomically: on failure the old one is whole. */
    public void save(Path path) {
        Native.rnn_model_save(this, fileName(path));
    }

    /** {@return the files that were loaded: the one named, then an ONNX file's external data} */
    public List<Path> sources() {
        return LongStream.range(0, query(Native.RNN_MODEL_SOURCE_COUNT)).mapToObj(index -> {
            byte[][] path = new byte[1][];
            Native.rnn_model_get_source(this, index, path);
            return Path.of(Text.decode(path[0]));
        }).toList();
    }

    /** Adds a forward layer, and returns this model. */
    public Model addRecurrent(Cell cell, int hiddenSize) {
        return addRecurrent(cell, hiddenSize, Direction.FORWARD);
    }

    /** Adds a layer, and returns this model. */
    public Model addRecurrent(Cell cell, int hiddenSize, Direction direction) {
        return addRecurrent(cell, hiddenSize, direction, 0);
    }

    /** Adds a layer, and returns this model. Only an LSTM has a {@code projectionSize} above 0. */
    public Model addRecurrent(Cell cell, int hiddenSize, Direction direction, int projectionSize) {
        Native.rnn_model_add_recurrent(
                this, cell.code(), hiddenSize, projectionSize, direction.code());
        return this;
    }

    /** Adds a dense layer with no activation, and returns this model. */
    public Model addDense(int outputSize) {
        return addDense(outputSize, Activation.IDENTITY);
    }

    /** Adds a dense layer, and returns this model. */
    public Model addDense(int outputSize, Activation activation) {
        Native.rnn_model_add_dense(this, outputSize, activation.code());
        return this;
    }

    /** Adds an activation as a layer of its own, and returns this model. */
    public Model addActivation(Activation activation) {
        Native.rnn_model_add_activation(this, activation.code());
        return this;
    }

    /** Adds a scale and shift that training leaves alone, and returns this model. */
    public Model addScaling(Activation activation) {
        Native.rnn_model_add_scaling(this, activation.code());
        return this;
    }

    /** Adds the first layer of a model that takes token ids, and returns this model. */
    public Model addEmbedding(int vocabularySize, int outputSize) {
        Native.rnn_model_add_embedding(this, vocabularySize, outputSize);
        return this;
    }

    /** Adds a layer normalization, and returns this model. PyTorch's epsilon is 1e-5. */
    public Model addNormalization(double epsilon) {
        Native.rnn_model_add_normalization(this, epsilon);
        return this;
    }

    /**
     * Adds to the last layer's output what went into the last {@code span} layers, which must be as
     * wide, and returns this model.
     */
    public Model addResidual(int span) {
        Native.rnn_model_add_residual(this, span);
        return this;
    }

    /** Adds to a graph an input of any rank, and returns this model. */
    public Model addInput(String name, ElementType type) {
        Native.add_port_of_any_rank(this, PortSide.INPUT_PORT.code(), name, type.code());
        return this;
    }

    /** Adds to a graph an input, and returns this model. A size of -1 is left open. */
    public Model addInput(String name, ElementType type, long... shape) {
        return addPort(PortSide.INPUT_PORT, name, type, shape);
    }

    /** Makes a graph's named value an output of any rank, and returns this model. */
    public Model addOutput(String name, ElementType type) {
        Native.add_port_of_any_rank(this, PortSide.OUTPUT_PORT.code(), name, type.code());
        return this;
    }

    /** Makes a graph's named value an output, and returns this model. A size of -1 is left open. */
    public Model addOutput(String name, ElementType type, long... shape) {
        return addPort(PortSide.OUTPUT_PORT, name, type, shape);
    }

    /** Adds to a graph a copy of a tensor, and returns this model. Quantized codes become F32. */
    public Model addConstant(String name, Tensor value) {
        Native.rnn_model_add_constant(this, name, value);
        return this;
    }

    /** Adds to a graph an ONNX operator with its default attributes, and returns this model. */
    public Model addNode(String operator, List<String> inputs, List<String> outputs) {
        return addNode(operator, inputs, outputs, Map.of());
    }

    /**
     * Adds to a graph an ONNX operator in its newest form, and returns this model. An empty name
     * leaves an optional input or output out. An attribute is a number, a boolean, a string, or a
     * list or an array of those.
     */
    public Model addNode(
            String operator, List<String> inputs, List<String> outputs, Map<String, ?> attributes) {
        Native.rnn_model_add_node(this, operator, NodeText.ofNames(inputs),
                NodeText.ofNames(outputs), NodeText.ofAttributes(attributes));
        return this;
    }

    /**
     * Adds to a graph a copy of a graph or a chain, as if it were one node, and returns this model.
     * Its names get the prefix "name/", and its carried pairs become this model's. The lists name a
     * tensor for each of its ports that is not carried; an empty output is left out.
     */
    public Model addModel(Model part, String name, List<String> inputs, List<String> outputs) {
        return join(part, name, inputs, outputs, false);
    }

    /**
     * As {@link #addModel}, but the part runs for each index of a further first axis of those
     * tensors, and carries its pairs along it, starting from zeros.
     */
    public Model addModelForEachStep(
            Model part, String name, List<String> inputs, List<String> outputs) {
        return join(part, name, inputs, outputs, true);
    }

    /**
     * Says that an axis of an input is time, and returns this model. Calls with {@link
     * CallFlag#CONTINUE} are then chunks of one long run.
     */
    public Model setStepAxis(String input, int axis) {
        Native.rnn_model_set_step_axis(this, input, axis);
        return this;
    }

    /**
     * Says that an axis of an input counts independent streams, and returns this model. A row can
     * then rest, be reset or move.
     */
    public Model setRowAxis(String input, int axis) {
        Native.rnn_model_set_row_axis(this, input, axis);
        return this;
    }

    /**
     * Makes two ports a state that the sessions of later plans keep from run to run, and returns
     * this model. It starts as zeros, and neither port is bound.
     */
    public Model carry(String output, String input) {
        Native.rnn_model_carry(this, output, input);
        return this;
    }

    /** {@return the ports that {@link Session#run} reads, as they are now} */
    public List<Port> inputs() {
        return Port.list(this, PortSide.INPUT_PORT);
    }

    /** {@return the ports that {@link Session#run} writes, as they are now} */
    public List<Port> outputs() {
        return Port.list(this, PortSide.OUTPUT_PORT);
    }

    /** {@return the number of its graph's nodes, without those within branches and loops} */
    public int nodeCount() {
        return (int) query(Native.RNN_MODEL_NODE_COUNT);
    }

    /**
     * {@return the layout and the steps, as from an ONNX file, that a call follows unless it names
     * its own}
     */
    public Set<CallFlag> callFlags() {
        return CallFlag.setOf(query(Native.RNN_MODEL_CALL_FLAGS));
    }

    /** Replaces the {@link #callFlags}, for later plans and saved files, and returns this model. */
    public Model setCallFlags(CallFlag... flags) {
        Native.rnn_model_set_call_flags(this, CallFlag.combine(flags));
        return this;
    }

    /** Draws every matrix and bias as PyTorch does for a new module, and returns this model. */
    public Model initializeWeights(long seed) {
        Native.rnn_model_initialize_weights(this, seed);
        return this;
    }

    /** Sets an option. One that would have no effect on the layer is refused. */
    public void setLayerOption(int layer, int directionIndex, LayerOption option, double value) {
        Native.rnn_model_set_layer_option(this, layer, directionIndex, option.code(), value);
    }

    /** {@return an option's value} {@link #ALL_DIRECTIONS} is refused where they differ. */
    public double getLayerOption(int layer, int directionIndex, LayerOption option) {
        double[] value = new double[1];
        Native.rnn_model_get_layer_option(this, layer, directionIndex, option.code(), value);
        return value[0];
    }

    /** Sets one of the three options that are activations. */
    public void setActivation(int layer, int directionIndex, LayerOption option, Activation value) {
        setLayerOption(layer, directionIndex, activationOption(option), value.code());
    }

    /** {@return one of the three options that are activations} */
    public Activation getActivation(int layer, int directionIndex, LayerOption option) {
        double code = getLayerOption(layer, directionIndex, activationOption(option));
        return Codes.find(Activation.values(), (long) code);
    }

    /** {@return one array of weights, to read or to set} */
    public Weights weights(int layer, int directionIndex, Role role, Convention convention) {
        return new Weights(this, layer, directionIndex, role, convention);
    }

    /**
     * {@return a graph's floating-point constants, or the weights that are set in a chain} They are
     * in the order of the flat gradient.
     */
    public List<NamedWeights> namedWeights() {
        return NamedWeights.list(this);
    }

    /** Copies in one of the {@link #namedWeights}, in its own shape, and returns this model. */
    public Model setWeights(String name, Tensor data) {
        Native.rnn_model_set_named_weights(this, name, data);
        return this;
    }

    /** Copies one of the {@link #namedWeights} into {@code data}, which has its shape. */
    public void getWeights(String name, Tensor data) {
        Native.rnn_model_get_named_weights(this, name, data);
    }

    /**
     * Says whether later plans leave one of the {@link #namedWeights} untrained, and returns this
     * model. A graph's scalars, statistics and settings start frozen. This is not saved.
     */
    public Model freeze(String name, boolean isFrozen) {
        Native.rnn_model_freeze(this, name, isFrozen ? 1 : 0);
        return this;
    }

    /** {@return the layers as they are now; none for a graph that is no chain} */
    public List<Layer> layers() {
        return Layer.list(query(Native.RNN_MODEL_LAYER_COUNT),
                (layer, key) -> Native.rnn_model_query_layer(this, layer, key), false);
    }

    /** {@return the width of its input} */
    public int inputSize() {
        return (int) query(Native.RNN_MODEL_INPUT_SIZE);
    }

    /** {@return the width of its output} */
    public int outputSize() {
        return (int) query(Native.RNN_MODEL_OUTPUT_SIZE);
    }

    /** {@return the number of token ids; 0 unless it takes them} */
    public int vocabularySize() {
        return (int) query(Native.RNN_MODEL_VOCABULARY_SIZE);
    }

    /** {@return whether a call needs {@link Session#setAttention}} */
    public boolean usesAttention() {
        return query(Native.RNN_MODEL_USES_ATTENTION) != 0;
    }

    /** {@return whether a sequence may be fed in chunks} */
    public boolean isForwardOnly() {
        return query(Native.RNN_MODEL_FORWARD_ONLY) != 0;
    }

    /** {@return the number of weights that are set} */
    public long parameterCount() {
        return query(Native.RNN_MODEL_PARAMETER_COUNT);
    }

    /** {@return what the weights take in a saved file} */
    public long weightBytes() {
        return query(Native.RNN_MODEL_WEIGHT_BYTES);
    }

    /** {@return a copy of the user's own text, with the keys in byte order} */
    @SuppressWarnings("try")
    public Map<String, String> metadata() {
        Map<String, String> entries = new LinkedHashMap<>();
        try (Lease unchanging = lease(this)) {
            byte[][] text = new byte[1][];
            for (long index = 0; index < query(Native.RNN_MODEL_METADATA_COUNT); index++) {
                Native.rnn_model_get_metadata_key(this, index, text);
                String key = Text.decode(text[0]);
                Native.rnn_model_get_metadata(this, key, text);
                entries.put(key, Text.decode(text[0]));
            }
        }
        return Collections.unmodifiableMap(entries);
    }

    /** Keeps text, such as a vocabulary, with the model. A null value removes the key. */
    public void setMetadata(String key, String value) {
        Native.rnn_model_set_metadata(this, key, value);
    }

    /** {@return the precision in which it is saved, and planned unless an option names another} */
    public Precision getPrecision() {
        return Codes.find(Precision.values(), query(Native.RNN_MODEL_PRECISION));
    }

    /** Sets the precision. The weights stay as given; leaving static int8 drops its scales. */
    public void setPrecision(Precision precision) {
        Native.rnn_model_set_precision(this, precision.code());
    }

    /** {@return the codes of a static int8 model's hidden states and inputs} */
    public Quantization getDataQuantization() {
        double[] scale = new double[1];
        double[] shift = new double[1];
        long type = Native.rnn_model_get_data_quantization(this, scale, shift);
        return new Quantization(Codes.find(ElementType.values(), type), scale[0], shift[0]);
    }

    /** Makes the precision static int8, with U8 or S8 codes for hidden states and inputs. */
    public void setDataQuantization(Quantization codes) {
        Native.rnn_model_set_data_quantization(
                this, codes.type().code(), codes.scale(), codes.shift());
    }

    /** Sets the data's quantization to cover all that the model meets on an input in its layout. */
    public void calibrate(ElementType type, Tensor input) {
        int rank = vocabularySize() != 0 ? 2 : 3; // the library refuses any other
        boolean swaps = callFlags().contains(CallFlag.BATCH_FIRST) && input.rank() == rank;
        try (Tensor swapped = swaps ? input.toStepsFirst() : null) {
            Native.rnn_model_calibrate(this, type.code(), swaps ? swapped : input);
        }
    }

    @Override
    String summary() {
        return Layer.summarize(layers(), inputSize(), getPrecision(), callFlags());
    }

    private Model join(
            Model part, String name, List<String> inputs, List<String> outputs, boolean eachStep) {
        String inputNames = NodeText.ofNames(inputs);
        String outputNames = NodeText.ofNames(outputs);
        synchronized (JOINING) {
            Native.rnn_model_add_model(this, part, name, inputNames, outputNames, eachStep ? 1 : 0);
        }
        return this;
    }

    private Model addPort(PortSide side, String name, ElementType type, long[] shape) {
        Native.rnn_model_add_port(
                this, side.code(), name, type.code(), Objects.requireNonNull(shape, "shape"));
        return this;
    }

    private long query(int key) {
        return Native.rnn_model_query(this, key);
    }

    private static LayerOption activationOption(LayerOption option) {
        return switch (option) {
            case GATE_ACTIVATION, CANDIDATE_ACTIVATION, OUTPUT_ACTIVATION -> option;
            default -> throw new IllegalArgumentException(option + " is not an activation");
        };
    }

    // toFile refuses a path inside a jar, which the library would look for on the disk.
    private static String fileName(Path path) {
        return path.toFile().getPath();
    }
}
