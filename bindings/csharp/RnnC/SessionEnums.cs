namespace RnnC;

/// <summary>One of a layer's states, or a gradient of one. Each is [directions, batch, width].</summary>
public enum State
{
    /// <summary>The hidden state.</summary>
    Hidden = Native.RNN_HIDDEN,
    /// <summary>An LSTM's cell state.</summary>
    Cell = Native.RNN_CELL,
    /// <summary>Set it before a backward pass, which leaves it zero again.</summary>
    FinalHiddenGradient = Native.RNN_FINAL_HIDDEN_GRADIENT,
    /// <summary>Set it before a backward pass, which leaves it zero again.</summary>
    FinalCellGradient = Native.RNN_FINAL_CELL_GRADIENT,
    /// <summary>Read it after a backward pass.</summary>
    InitialHiddenGradient = Native.RNN_INITIAL_HIDDEN_GRADIENT,
    /// <summary>Read it after a backward pass.</summary>
    InitialCellGradient = Native.RNN_INITIAL_CELL_GRADIENT,
}

/// <summary>
/// Changes what one call does. A call also has its <see cref="Model.CallFlags"/>, unless it names a
/// layout or steps of its own.
/// </summary>
[Flags]
public enum CallFlags
{
    /// <summary>Start from the initial states, on arrays of [steps, batch, width].</summary>
    None = 0,
    /// <summary>Start from the session's states, not the model's initial ones.</summary>
    Continue = Native.RNN_CONTINUE,
    /// <summary>Arrays are [batch, steps, width] in place of [steps, batch, width].</summary>
    BatchFirst = Native.RNN_BATCH_FIRST,
    /// <summary>Each row runs to its own length, as set in the session.</summary>
    UseLengths = Native.RNN_USE_LENGTHS,
    /// <summary>The output is [batch, width], from each row's last valid step.</summary>
    LastStep = Native.RNN_LAST_STEP,
    /// <summary>The output is [batch, width], from the last recurrent layer's final states.</summary>
    FinalState = Native.RNN_FINAL_STATE,
    /// <summary>A training plan runs as for inference.</summary>
    NoRecord = Native.RNN_NO_RECORD,
    /// <summary>A backward pass adds to the weights' gradients, and does not replace them.</summary>
    Accumulate = Native.RNN_ACCUMULATE,
    /// <summary>Changes nothing, since every call follows its model here. In C, a call must ask.</summary>
    AsModel = Native.RNN_AS_MODEL,
    /// <summary>Arrays are [steps, batch, width], even if the model says otherwise.</summary>
    StepsFirst = 1 << 29,
    /// <summary>The output has every step, even if the model says otherwise.</summary>
    EveryStep = 1 << 30,
}

/// <summary>A rule for changing weights. Both follow PyTorch's.</summary>
public enum OptimizerKind
{
    /// <summary>Stochastic gradient descent, with optional momentum.</summary>
    Sgd = Native.RNN_SGD,
    /// <summary>Adam with decoupled weight decay.</summary>
    AdamW = Native.RNN_ADAMW,
}
