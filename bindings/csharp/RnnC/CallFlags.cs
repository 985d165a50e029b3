namespace RnnC;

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
    /// <summary>
    /// A stream's input has ended, and its late outputs follow. The input's steps are counted, but not
    /// read. A row that was flushed takes no other steps until it is reset.
    /// </summary>
    Flush = Native.RNN_FLUSH,
    /// <summary><see cref="Scores"/> hold probabilities, as from a softmax.</summary>
    Probabilities = Native.RNN_PROBABILITIES,
    /// <summary>Arrays are [steps, batch, width], even if the model says otherwise.</summary>
    StepsFirst = 1 << 29,
    /// <summary>The output has every step, even if the model says otherwise.</summary>
    EveryStep = 1 << 30,
}
