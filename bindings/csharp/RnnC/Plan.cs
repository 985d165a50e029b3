namespace RnnC;

/// <summary>
/// A model, packed and compiled for an engine. Any number of threads may share it. It needs nothing
/// of the model or the engine once it is made, and later changes to the model do not reach it.
/// </summary>
public sealed class Plan : IDisposable
{
    internal readonly PlanHandle Handle;

    // The StepMultiple of a graph that Execute takes, and else 1: another graph may not know its own.
    private readonly int executedMultiple;

    /// <summary>Compiles for the processor.</summary>
    public Plan(Model model, Options? options = null) : this(CreateOnCpu(model, options ?? new()))
    {
    }

    /// <summary>Compiles for any engine.</summary>
    public Plan(Engine engine, Model model, Options? options = null)
        : this((options ?? new()).CreatePlan(engine, model))
    {
    }

    private Plan(PlanHandle handle)
    {
        Handle = handle;
        Layers = Layer.List(Query(Native.RNN_PLAN_LAYER_COUNT), QueryLayer, isPlanned: true);
        InputSize = (int)Query(Native.RNN_PLAN_INPUT_SIZE);
        OutputSize = (int)Query(Native.RNN_PLAN_OUTPUT_SIZE);
        ParameterCount = Query(Native.RNN_PLAN_PARAMETER_COUNT);
        CallFlags = (CallFlags)Query(Native.RNN_PLAN_CALL_FLAGS);
        OutputSteps = (int)Query(Native.RNN_PLAN_OUTPUT_STEPS);
        executedMultiple = Layers.Count == 0 && InputSize != 0 ? StepMultiple : 1;
    }

    /// <summary>The layers.</summary>
    public IReadOnlyList<Layer> Layers { get; }

    /// <summary>The width of its input.</summary>
    public int InputSize { get; }

    /// <summary>The width of its output.</summary>
    public int OutputSize { get; }

    /// <summary>The number of weights, which is the length of the flat gradient.</summary>
    public long ParameterCount { get; }

    /// <summary>The model's <see cref="Model.CallFlags"/>.</summary>
    public CallFlags CallFlags { get; }

    /// <summary>The number of token ids; 0 unless it takes them.</summary>
    public int VocabularySize => (int)Query(Native.RNN_PLAN_VOCABULARY_SIZE);

    /// <summary>Whether a call needs <see cref="Session.SetAttention"/>.</summary>
    public bool UsesAttention => Query(Native.RNN_PLAN_USES_ATTENTION) != 0;

    /// <summary>Whether a sequence may be fed in chunks.</summary>
    public bool IsForwardOnly => Query(Native.RNN_PLAN_FORWARD_ONLY) != 0;

    /// <summary>
    /// The steps of its input by which a stream's outputs are late, or else 0. It is
    /// <see cref="Status.InvalidState"/> where only a prepared session can know.
    /// </summary>
    public int Delay => (int)Query(Native.RNN_PLAN_DELAY);

    /// <summary>The steps of which every chunk is a multiple. It fails where <see cref="Delay"/> does.</summary>
    public int StepMultiple => (int)Query(Native.RNN_PLAN_STEP_MULTIPLE);

    /// <summary>The output's steps for each <see cref="StepMultiple"/>; 0 for one in each call.</summary>
    public int OutputSteps { get; }

    /// <summary>Whether it was made with <see cref="Options.Training"/>.</summary>
    public bool IsTraining => Query(Native.RNN_PLAN_TRAINING) != 0;

    /// <summary>The instruction set of its code.</summary>
    public Isa Isa => (Isa)Query(Native.RNN_PLAN_ISA);

    /// <summary>The precision of its weights and products.</summary>
    public Precision Precision => (Precision)Query(Native.RNN_PLAN_PRECISION);

    /// <summary>The most threads that a call uses.</summary>
    public int Threads => (int)Query(Native.RNN_PLAN_THREADS);

    /// <summary>The size of its weights and generated code.</summary>
    public long Bytes => Query(Native.RNN_PLAN_BYTES);

    /// <summary>Its kernels and schedules, for people.</summary>
    public string Description => Native.rnn_plan_describe(this);

    // The input size of its layers; 0 for a graph, even one that streams.
    internal int ChainInputSize => Layers.Count == 0 ? 0 : InputSize;

    /// <summary>The bytes that <see cref="Session.SetScratch"/> needs for calls up to these sizes.</summary>
    public long GetScratchBytes(int maxSteps, int maxBatch)
    {
        Native.rnn_plan_get_scratch_bytes(this, maxSteps, maxBatch, out long byteCount);
        return byteCount;
    }

    /// <summary>
    /// Replaces a training plan's weights by those of a model with the same layers. Older records
    /// can no longer be differentiated.
    /// </summary>
    public void SetWeights(Model model) => Native.rnn_plan_set_weights(this, model);

    /// <summary>Copies a training plan's weights into a model with the same layers.</summary>
    public void GetWeights(Model model) => Native.rnn_plan_get_weights(this, model);

    /// <summary>Its layers, precision and flags.</summary>
    public override string ToString() =>
        Summary.Of(nameof(Plan), () =>
            Summary.OfNetwork(Layers, ChainInputSize, Precision, CallFlags) + (IsTraining ? ", training" : ""));

    /// <inheritdoc cref="Engine.Dispose"/>
    public void Dispose() => Handle.Dispose();

    // The flags' choice of one step holds only for a chain, since a graph has its own.
    internal long StepsGivenFor(int steps, bool asksForOne) =>
        (Layers.Count == 0 ? OutputSteps == 0 : asksForOne) ? 1 : (long)(steps / executedMultiple) * OutputSteps;

    private static PlanHandle CreateOnCpu(Model model, Options options)
    {
        using var engine = new Engine();
        return options.CreatePlan(engine, model);
    }

    private long Query(int key)
    {
        Native.rnn_plan_query(this, key, out long value);
        return value;
    }

    private long QueryLayer(int layer, int key)
    {
        Native.rnn_plan_query_layer(this, layer, key, out long value);
        return value;
    }
}
