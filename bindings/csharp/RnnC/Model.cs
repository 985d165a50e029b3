namespace RnnC;

/// <summary>
/// A chain of layers or a graph of nodes, with its weights. Threads may share it; their calls take
/// turns.
/// </summary>
/// <remarks>
/// Layers are numbered from 0 in the order added. A direction index is 0, or 1 for the reverse half
/// of a bidirectional layer.
/// </remarks>
public sealed partial class Model : IDisposable
{
    /// <summary>The direction index of a layer option that holds for both directions.</summary>
    public const int AllDirections = Native.RNN_ALL_DIRECTIONS;

    internal readonly ModelHandle Handle;

    /// <summary>Makes a model with no layers yet. For token ids, the input size is 1.</summary>
    public Model(int inputSize) => Native.rnn_model_create(inputSize, out Handle);

    private Model(ModelHandle handle) => Handle = handle;

    /// <summary>The layers as they are now; none for a graph that is no chain.</summary>
    public IReadOnlyList<Layer> Layers =>
        Layer.List(Query(Native.RNN_MODEL_LAYER_COUNT), QueryLayer, isPlanned: false);

    /// <summary>The width of its input.</summary>
    public int InputSize => (int)Query(Native.RNN_MODEL_INPUT_SIZE);

    /// <summary>The width of its output.</summary>
    public int OutputSize => (int)Query(Native.RNN_MODEL_OUTPUT_SIZE);

    /// <summary>The number of token ids; 0 unless it takes them.</summary>
    public int VocabularySize => (int)Query(Native.RNN_MODEL_VOCABULARY_SIZE);

    /// <summary>Whether a call needs <see cref="Session.SetAttention"/>.</summary>
    public bool UsesAttention => Query(Native.RNN_MODEL_USES_ATTENTION) != 0;

    /// <summary>Whether a sequence may be fed in chunks.</summary>
    public bool IsForwardOnly => Query(Native.RNN_MODEL_FORWARD_ONLY) != 0;

    /// <summary>The number of weights that are set.</summary>
    public long ParameterCount => Query(Native.RNN_MODEL_PARAMETER_COUNT);

    /// <summary>What the weights take in a saved file.</summary>
    public long WeightBytes => Query(Native.RNN_MODEL_WEIGHT_BYTES);

    /// <summary>
    /// The precision in which it is saved, and planned unless an option names another. The weights
    /// stay as given; leaving static int8 drops its scales.
    /// </summary>
    public Precision Precision
    {
        get => (Precision)Query(Native.RNN_MODEL_PRECISION);
        set => Native.rnn_model_set_precision(this, (int)value);
    }

    /// <summary>
    /// The layout and the steps, as from an ONNX file, that a call on a later plan follows unless it
    /// names its own.
    /// </summary>
    public CallFlags CallFlags
    {
        get => (CallFlags)Query(Native.RNN_MODEL_CALL_FLAGS);
        set => Native.rnn_model_set_call_flags(this, (int)value);
    }

    /// <summary>
    /// The U8 or S8 codes of a static int8 model's hidden states and inputs. Setting them makes the
    /// precision static int8.
    /// </summary>
    public Quantization DataQuantization
    {
        get
        {
            Native.rnn_model_get_data_quantization(this, out int type, out var scale, out var shift);
            return new((ElementType)type, scale, shift);
        }
        set => Native.rnn_model_set_data_quantization(this, (int)value.Type, value.Scale, value.Shift);
    }

    /// <summary>A copy of the user's own text. <see cref="SetMetadata"/> changes it.</summary>
    public IReadOnlyDictionary<string, string> Metadata
    {
        get
        {
            var entries = new Dictionary<string, string>();
            lock (Handle)
            {
                for (long index = 0; index < Query(Native.RNN_MODEL_METADATA_COUNT); index++)
                {
                    Native.rnn_model_get_metadata_key(this, index, out nint text);
                    string key = Text.Take(text)!;
                    Native.rnn_model_get_metadata(this, key, out text);
                    entries.Add(key, Text.Take(text)!);
                }
            }
            return entries;
        }
    }

    /// <summary>The files that were loaded: the one named, then an ONNX file's external data.</summary>
    public IReadOnlyList<string> Sources =>
        [.. Enumerable.Range(0, (int)Query(Native.RNN_MODEL_SOURCE_COUNT)).Select(GetSource)];

    /// <summary>Reads ONNX, a saved model, a state dict in safetensors, or an audio model.</summary>
    /// <param name="path">The file.</param>
    /// <param name="selection">The modules or nodes to chain: "lstm,head:sigmoid" or "#0,#1".</param>
    public static Model Load(string path, string? selection = null)
    {
        Native.rnn_model_load(Argument.NotNull(path), selection, out var handle);
        return new(handle);
    }

    /// <summary>Reads a file's bytes, as <see cref="Load(string, string)"/> does the file.</summary>
    public static Model Load(ReadOnlySpan<byte> bytes, string? selection = null)
    {
        Native.rnn_model_load_memory(bytes, selection, out var handle);
        return new(handle);
    }

    /// <summary>Replaces the file atomically: on failure the old one is whole.</summary>
    public void Save(string path) => Native.rnn_model_save(this, Argument.NotNull(path));

    /// <summary>Adds a layer, and returns this model. Only an LSTM may have a projection.</summary>
    public Model AddRecurrent(
        Cell cell, int hiddenSize, Direction direction = Direction.Forward, int projectionSize = 0)
    {
        Native.rnn_model_add_recurrent(this, (int)cell, hiddenSize, projectionSize, (int)direction);
        return this;
    }

    /// <summary>Adds a dense layer, and returns this model.</summary>
    public Model AddDense(int outputSize, Activation activation = Activation.Identity)
    {
        Native.rnn_model_add_dense(this, outputSize, (int)activation);
        return this;
    }

    /// <summary>Adds an activation as a layer of its own, and returns this model.</summary>
    public Model AddActivation(Activation activation)
    {
        Native.rnn_model_add_activation(this, (int)activation);
        return this;
    }

    /// <summary>Adds a scale and shift that training leaves alone, and returns this model.</summary>
    public Model AddScaling(Activation activation = Activation.Identity)
    {
        Native.rnn_model_add_scaling(this, (int)activation);
        return this;
    }

    /// <summary>Adds a layer normalization, and returns this model. The default is PyTorch's.</summary>
    public Model AddNormalization(double epsilon = 1e-5)
    {
        Native.rnn_model_add_normalization(this, epsilon);
        return this;
    }

    /// <summary>
    /// Adds to the last layer's output what went into the last <paramref name="span"/> layers, which
    /// must be as wide, and returns this model.
    /// </summary>
    public Model AddResidual(int span)
    {
        Native.rnn_model_add_residual(this, span);
        return this;
    }

    /// <summary>Adds the first layer of a model for token ids, and returns this model.</summary>
    public Model AddEmbedding(int vocabularySize, int outputSize)
    {
        Native.rnn_model_add_embedding(this, vocabularySize, outputSize);
        return this;
    }

    /// <summary>Draws every matrix and bias as PyTorch does, and returns this model.</summary>
    public Model InitializeWeights(long seed)
    {
        Native.rnn_model_initialize_weights(this, seed);
        return this;
    }

    /// <summary>Sets an option. One that would have no effect on the layer is refused.</summary>
    public void SetLayerOption(int layer, int directionIndex, LayerOption option, double value) =>
        Native.rnn_model_set_layer_option(this, layer, directionIndex, (int)option, value);

    /// <summary>Reads an option. <see cref="AllDirections"/> is refused where they differ.</summary>
    public double GetLayerOption(int layer, int directionIndex, LayerOption option)
    {
        Native.rnn_model_get_layer_option(this, layer, directionIndex, (int)option, out double value);
        return value;
    }

    /// <summary>Sets one of the three options that are activations.</summary>
    public void SetActivation(int layer, int directionIndex, LayerOption option, Activation value) =>
        SetLayerOption(layer, directionIndex, ActivationOption(option), (int)value);

    /// <summary>Reads one of the three options that are activations.</summary>
    public Activation GetActivation(int layer, int directionIndex, LayerOption option) =>
        (Activation)GetLayerOption(layer, directionIndex, ActivationOption(option));

    /// <summary>Names one array of weights, to read or to set.</summary>
    public Weights Weights(int layer, int directionIndex, Role role, Convention convention) =>
        new(this, layer, directionIndex, role, convention);

    /// <summary>Keeps text, such as a vocabulary, with the model. Null removes the key.</summary>
    public void SetMetadata(string key, string? value) =>
        Native.rnn_model_set_metadata(this, Argument.NotNull(key), value);

    /// <summary>Sets <see cref="DataQuantization"/> to cover an input in the model's layout.</summary>
    public void Calibrate(ElementType type, Tensor input)
    {
        ArgumentNullException.ThrowIfNull(input);
        int rank = VocabularySize != 0 ? 2 : 3; // the library refuses any other
        bool swaps = CallFlags.HasFlag(CallFlags.BatchFirst) && input.Rank == rank;
        using Tensor? swapped = swaps ? input.ToStepsFirst() : null;
        Native.rnn_model_calibrate(this, (int)type, swapped ?? input);
    }

    /// <summary>Its layers, precision and flags.</summary>
    public override string ToString() =>
        Summary.Of(nameof(Model), () => Summary.OfNetwork(Layers, InputSize, Precision, CallFlags));

    /// <inheritdoc cref="Engine.Dispose"/>
    public void Dispose() => Handle.Dispose();

    private static LayerOption ActivationOption(LayerOption option) => option
        is LayerOption.GateActivation or LayerOption.CandidateActivation or LayerOption.OutputActivation
        ? option
        : throw new ArgumentException($"{option} is not an activation.", nameof(option));

    private string GetSource(int index)
    {
        Native.rnn_model_get_source(this, index, out nint path);
        return Text.Take(path)!;
    }

    private long Query(int key)
    {
        Native.rnn_model_query(this, key, out long value);
        return value;
    }

    private long QueryLayer(int layer, int key)
    {
        Native.rnn_model_query_layer(this, layer, key, out long value);
        return value;
    }
}
