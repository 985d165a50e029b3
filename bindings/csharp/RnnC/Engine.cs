namespace RnnC;

/// <summary>A device. Any number of threads may share it.</summary>
public sealed class Engine : IDisposable
{
    internal readonly EngineHandle Handle;

    /// <summary>Opens a device, and reads the RNN_* environment variables for its plans.</summary>
    /// <param name="kind">The family of devices.</param>
    /// <param name="index">Which of them, below <see cref="Count"/>.</param>
    public Engine(EngineKind kind = EngineKind.Cpu, int index = 0) =>
        Native.rnn_engine_create((int)kind, index, out Handle);

    internal Engine(EngineHandle handle) => Handle = handle;

    /// <summary>The family of its device.</summary>
    public EngineKind Kind => (EngineKind)Query(Native.RNN_ENGINE_KIND);

    /// <summary>The widest that <see cref="Isa.Best"/> reaches.</summary>
    public Isa DefaultIsa => (Isa)Query(Native.RNN_ENGINE_DEFAULT_ISA);

    /// <summary>The widest that <see cref="Options.MaxIsa"/> can reach.</summary>
    public Isa MaxIsa => (Isa)Query(Native.RNN_ENGINE_MAX_ISA);

    /// <summary>The most threads that a plan uses unless told otherwise.</summary>
    public int Threads => (int)Query(Native.RNN_ENGINE_THREADS);

    /// <summary>A description for people.</summary>
    public string Description => Native.rnn_engine_describe(this);

    /// <summary>How many devices of a kind this machine has.</summary>
    public static int Count(EngineKind kind)
    {
        Native.rnn_engine_count((int)kind, out int count);
        return count;
    }

    /// <summary>Its description.</summary>
    public override string ToString() =>
        Summary.Of(nameof(Engine), () => Description);

    /// <summary>
    /// Frees the native memory, once any running call has ended. Objects may be disposed of in any
    /// order, on any thread, and more than once.
    /// </summary>
    public void Dispose() => Handle.Dispose();

    private long Query(int key)
    {
        Native.rnn_engine_query(this, key, out long value);
        return value;
    }
}
