namespace RnnC;

/// <summary>
/// The states of a batch of sequences on one plan. One thread uses it at a time; a second gets
/// <see cref="Status.Busy"/>.
/// </summary>
/// <remarks>
/// An input is [steps, batch, input size], token ids are [steps, batch], and an output is [steps,
/// batch, output size], unless <see cref="CallFlags"/> say otherwise. A span has exactly the
/// expected length, and is never copied. A call that returns no object allocates none, unless it
/// takes a port's name or starts tasks on a pool. Any model also runs through its ports, with
/// <see cref="Run"/>. A graph that is no chain is executed only if it has one input, one output and a
/// step axis, and then gives <see cref="Plan.OutputSteps"/> for each <see cref="Plan.StepMultiple"/>.
/// </remarks>
public sealed partial class Session : IDisposable
{
    private const CallFlags OneStep = CallFlags.LastStep | CallFlags.FinalState;

    internal readonly SessionHandle Handle;

    // Only for its sizes and flags, which outlive its disposal.
    private readonly Plan plan;

    /// <summary>Makes a session that holds the model's initial state.</summary>
    public Session(Plan plan)
    {
        Native.rnn_session_create(plan, out Handle);
        this.plan = plan;
    }

    internal Session(SessionHandle handle, Plan plan)
    {
        Handle = handle;
        this.plan = plan;
    }

    /// <summary>The states' number of rows; 0 while it is open.</summary>
    public int Batch => (int)Query(Native.RNN_SESSION_BATCH);

    /// <summary>The size of its states, scratch memory, gradients and record.</summary>
    public long Bytes => Query(Native.RNN_SESSION_BYTES);

    /// <summary>How many threads the last call ran on.</summary>
    public int LastThreads => (int)Query(Native.RNN_SESSION_LAST_THREADS);

    /// <summary>With <see cref="Options.Profile"/>, a table of each kernel's time since the last table.</summary>
    public string TakeProfile()
    {
        Native.rnn_session_take_profile(this, out nint table);
        return Text.Take(table)!;
    }

    /// <summary>Runs the plan, and returns the output.</summary>
    public float[] Execute(
        int steps, int batch, ReadOnlySpan<float> input, CallFlags flags = CallFlags.None)
    {
        float[] output = NewOutput(steps, batch, input.Length, flags);
        Execute(steps, batch, input, output, flags);
        return output;
    }

    /// <summary>Runs the plan into an output that is the input itself, or apart from it.</summary>
    public void Execute(int steps, int batch, ReadOnlySpan<float> input, Span<float> output,
        CallFlags flags = CallFlags.None) =>
        Native.rnn_execute(this, steps, batch, input, output, (int)WithModels(flags));

    /// <summary>Runs the plan on tensors of any type and layout. Token ids are dense S32.</summary>
    public void Execute(Tensor input, Tensor output, CallFlags flags = CallFlags.None) =>
        Native.rnn_execute_tensors(this, input, output, (int)WithModels(flags));

    /// <summary>Runs a plan that starts with an embedding, and returns the output.</summary>
    public float[] ExecuteTokens(
        int steps, int batch, ReadOnlySpan<int> tokens, CallFlags flags = CallFlags.None)
    {
        float[] output = NewOutput(steps, batch, tokens.Length, flags);
        ExecuteTokens(steps, batch, tokens, output, flags);
        return output;
    }

    /// <summary>Runs a plan that starts with an embedding into an output.</summary>
    public void ExecuteTokens(int steps, int batch, ReadOnlySpan<int> tokens, Span<float> output,
        CallFlags flags = CallFlags.None) =>
        Native.rnn_execute_tokens(this, steps, batch, tokens, output, (int)WithModels(flags));

    /// <summary>Allocates now all that calls up to these sizes need, unless they record.</summary>
    public void Reserve(int maxSteps, int maxBatch) =>
        Native.rnn_session_reserve(this, maxSteps, maxBatch);

    /// <summary>Returns every state to the initial one. A batch of 0 leaves the size open.</summary>
    public void Reset(int batch = 0) => Native.rnn_session_reset(this, batch);

    /// <summary>Returns one row's states to the initial ones, in every layer.</summary>
    public void ResetRow(int row) => Native.rnn_session_reset_row(this, row);

    /// <summary>Sets each row's length for <see cref="CallFlags.UseLengths"/>, until replaced.</summary>
    public void SetLengths(ReadOnlySpan<int> lengths) => Native.rnn_session_set_lengths(this, lengths);

    /// <summary>Sets one value per step and row, in the input's layout, until replaced.</summary>
    public void SetAttention(ReadOnlySpan<float> attention) =>
        Native.rnn_session_set_attention(this, attention);

    /// <summary>Returns a state, for <see cref="Batch"/> rows, or for one while it is 0.</summary>
    public float[] GetState(int layer, State which)
    {
        float[] data = NewState(layer, which, Math.Max(Batch, 1));
        GetState(layer, which, data);
        return data;
    }

    /// <summary>Copies a state out.</summary>
    public void GetState(int layer, State which, Span<float> data) =>
        Native.rnn_session_get_state(this, layer, (int)which, data);

    /// <summary>Copies a state out.</summary>
    public void GetState(int layer, State which, Tensor data) =>
        Native.rnn_session_get_state_tensor(this, layer, (int)which, data);

    /// <summary>Sets a state. The next call then needs <see cref="CallFlags.Continue"/>.</summary>
    public void SetState(int layer, State which, ReadOnlySpan<float> data) =>
        Native.rnn_session_set_state(this, layer, (int)which, data);

    /// <summary>Sets a state. The next call then needs <see cref="CallFlags.Continue"/>.</summary>
    public void SetState(int layer, State which, Tensor data) =>
        Native.rnn_session_set_state_tensor(this, layer, (int)which, data);

    /// <summary>Returns one row's state, as [directions, width].</summary>
    public float[] GetRowState(int layer, State which, int row)
    {
        float[] data = NewState(layer, which, 1);
        GetRowState(layer, which, row, data);
        return data;
    }

    /// <summary>Copies one row's state out.</summary>
    public void GetRowState(int layer, State which, int row, Span<float> data) =>
        Native.rnn_session_get_row_state(this, layer, (int)which, row, data);

    /// <summary>Sets one row's state, so that a stream can join a batch.</summary>
    public void SetRowState(int layer, State which, int row, ReadOnlySpan<float> data) =>
        Native.rnn_session_set_row_state(this, layer, (int)which, row, data);

    /// <summary>Its plan's layers.</summary>
    public override string ToString() =>
        Summary.Of(nameof(Session), () => Summary.OfLayers(plan.Layers, plan.ChainInputSize));

    /// <inheritdoc cref="Engine.Dispose"/>
    public void Dispose() => Handle.Dispose();

    // What the C API gets. The model's flags fill in what the call's leave open.
    internal CallFlags WithModels(CallFlags flags) => Settle(
        Settle(flags & ~CallFlags.AsModel, CallFlags.BatchFirst, CallFlags.StepsFirst),
        OneStep, CallFlags.EveryStep);

    private CallFlags Settle(CallFlags flags, CallFlags choices, CallFlags plain)
    {
        if ((flags & choices) != 0) return flags; // with `plain` as well, the library refuses the call
        return (flags & plain) != 0 ? flags & ~plain : flags | (plan.CallFlags & choices);
    }

    // Empty where the input is wrong, so that the library names the fault before memory ends.
    private float[] NewOutput(int steps, int batch, int inputCount, CallFlags flags)
    {
        long positions = (long)steps * batch;
        if (steps < 0 || batch < 0 || (Int128)positions * plan.InputSize != inputCount) return [];
        long given = plan.StepsGivenFor(steps, (WithModels(flags) & OneStep) != 0);
        return Arrays.New<float>(given * batch * plan.OutputSize);
    }

    // Empty where there is no such layer, for the library to say so.
    private float[] NewState(int index, State which, long rows)
    {
        if (plan.Layers.ElementAtOrDefault(index) is not { } layer) return [];
        bool isCell = which is State.Cell or State.FinalCellGradient or State.InitialCellGradient;
        int width = isCell ? layer.CellStateSize : layer.HiddenStateSize;
        return Arrays.New<float>(rows * layer.DirectionCount * width);
    }

    private long Query(int key)
    {
        Native.rnn_session_query(this, key, out long value);
        return value;
    }
}
