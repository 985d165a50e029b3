namespace RnnC;

public sealed partial class Session
{
    /// <summary>In place of a row, for the saved state of the whole session.</summary>
    public const int AllRows = Native.RNN_ALL_ROWS;

    /// <summary>Its <see cref="Plan.Delay"/>, even where that depends on what is bound.</summary>
    public int Delay => (int)Query(Native.RNN_SESSION_DELAY);

    /// <summary>Its <see cref="Plan.StepMultiple"/>, even where that depends on what is bound.</summary>
    public int StepMultiple => (int)Query(Native.RNN_SESSION_STEP_MULTIPLE);

    /// <summary>Describes a stream's output, once the session has been prepared or has run.</summary>
    public StreamOutput GetStreamOutput(string name)
    {
        long Ask(int key)
        {
            Native.rnn_session_query_output(this, Argument.NotNull(name), key, out long value);
            return value;
        }
        return new(Port.AxisOrNull(Ask(Native.RNN_OUTPUT_STEP_AXIS)),
            Port.AxisOrNull(Ask(Native.RNN_OUTPUT_ROW_AXIS)), Ask(Native.RNN_OUTPUT_STEPS),
            Ask(Native.RNN_OUTPUT_EXTRA_STEPS));
    }

    /// <summary>
    /// Returns all the states of the session, or of one row: those of its layers, its carried ports and
    /// its stream.
    /// </summary>
    public byte[] SaveState(int row = AllRows)
    {
        byte[] saved = Arrays.New<byte>(GetSavedBytes(row));
        SaveState(saved, row);
        return saved;
    }

    /// <summary>Saves the states into exactly <see cref="GetSavedBytes"/> bytes.</summary>
    public void SaveState(Span<byte> saved, int row = AllRows)
    {
        using var claim = UseBound();
        Native.rnn_session_save_state(this, row, saved);
    }

    /// <summary>The size of a saved state.</summary>
    public long GetSavedBytes(int row = AllRows)
    {
        using var claim = UseBound();
        Native.rnn_session_get_saved_bytes(this, row, out long byteCount);
        return byteCount;
    }

    /// <summary>
    /// Takes what any session on a plan of the same model, precision and axes has saved, a row into any
    /// row. The next call then needs <see cref="CallFlags.Continue"/>.
    /// </summary>
    public void RestoreState(ReadOnlySpan<byte> saved, int row = AllRows)
    {
        using var claim = UseBound();
        Native.rnn_session_restore_state(this, row, saved);
    }
}
