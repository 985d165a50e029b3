namespace RnnC;

/// <summary>
/// One call, kept to be differentiated, from <see cref="Session.TakeRecord"/>. Threads may share it.
/// </summary>
public sealed class Record : IDisposable
{
    internal readonly RecordHandle Handle;

    internal Record(RecordHandle handle) => Handle = handle;

    /// <summary>The call's number of steps.</summary>
    public int Steps => (int)Query(Native.RNN_RECORD_STEPS);

    /// <summary>The call's number of rows.</summary>
    public int Batch => (int)Query(Native.RNN_RECORD_BATCH);

    /// <summary>Its size.</summary>
    public long Bytes => Query(Native.RNN_RECORD_BYTES);

    /// <summary>The call's sizes.</summary>
    public override string ToString() =>
        Summary.Of(nameof(Record), () => $"steps={Steps}, batch={Batch}");

    /// <inheritdoc cref="Engine.Dispose"/>
    public void Dispose() => Handle.Dispose();

    private long Query(int key)
    {
        Native.rnn_record_query(this, key, out long value);
        return value;
    }
}
