using System.Buffers;
using System.Runtime.InteropServices;

namespace RnnC;

internal abstract class NativeHandle() : SafeHandle(0, ownsHandle: true)
{
    public override bool IsInvalid => handle == 0;

    protected abstract void Destroy();

    protected override bool ReleaseHandle()
    {
        Destroy();
        return true;
    }
}

internal sealed class EngineHandle : NativeHandle
{
    protected override void Destroy() => Native.rnn_engine_destroy(handle);
}

internal sealed class ModelHandle : NativeHandle
{
    protected override void Destroy() => Native.rnn_model_destroy(handle);
}

internal sealed class OptionsHandle : NativeHandle
{
    protected override void Destroy() => Native.rnn_options_destroy(handle);
}

internal sealed class PlanHandle : NativeHandle
{
    protected override void Destroy() => Native.rnn_plan_destroy(handle);
}

internal sealed class SessionHandle : NativeHandle
{
    /// <summary>The caller's scratch, which stays pinned until the last call has ended.</summary>
    public MemoryHandle Scratch;

    /// <summary>The caller's pool, if there is one.</summary>
    public volatile TaskScheduler? Pool;

    /// <summary>The pool's context: a weak handle, so that this one can still be finalized.</summary>
    public GCHandle Context;

    /// <summary>The memory of each bound tensor, which is held until the last call has ended.</summary>
    public readonly Dictionary<(PortSide, string, bool IsGradient), TensorMemory> Bound = [];

    protected override void Destroy()
    {
        Native.rnn_session_destroy(handle);
        Scratch.Dispose();
        foreach (TensorMemory memory in Bound.Values) memory.Release();
        Bound.Clear();
        Pool = null;
        if (Context.IsAllocated) Context.Free();
    }
}

internal sealed class OptimizerHandle : NativeHandle
{
    protected override void Destroy() => Native.rnn_optimizer_destroy(handle);
}

internal sealed class RecordHandle : NativeHandle
{
    public static readonly RecordHandle None = new();

    protected override void Destroy() => Native.rnn_record_destroy(handle);
}

internal sealed class TensorHandle : NativeHandle
{
    public static readonly TensorHandle None = new();

    public readonly TensorMemory Memory = new();

    protected override void Destroy()
    {
        Native.rnn_tensor_destroy(handle);
        Memory.Release();
    }
}
