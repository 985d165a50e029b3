using System.Buffers;
using System.Diagnostics.CodeAnalysis;
using System.Runtime.InteropServices;

namespace RnnC;

public sealed unsafe partial class Session
{
    /// <summary>
    /// Makes calls on the CPU, and optimizer steps, take threads from a scheduler in place of OpenMP.
    /// One that is busy or throws costs a call nothing but threads.
    /// </summary>
    /// <param name="pool">Such as <see cref="TaskScheduler.Default"/>; null goes back to OpenMP.</param>
    /// <param name="threads">The most to use, the calling one included; 0 with a null pool.</param>
    public void SetThreadPool(TaskScheduler? pool, int threads) => Lend(() =>
    {
        if (!Handle.Context.IsAllocated) Handle.Context = GCHandle.Alloc(Handle, GCHandleType.Weak);
        delegate* unmanaged<nint, int, nint, nint, void> run = pool is null ? null : &RunTasks;
        Native.rnn_session_set_thread_pool(this, (nint)run, (nint)Handle.Context, threads);
        Handle.Pool = pool;
    });

    /// <summary>
    /// Makes calls on the CPU work in this memory, which stays pinned meanwhile. One that needs more
    /// is refused; see <see cref="Plan.GetScratchBytes"/>. Sessions that never run at once may share
    /// it. Empty memory goes back to the session's own.
    /// </summary>
    public void SetScratch(Memory<byte> memory) => Lend(() =>
    {
        MemoryHandle pin = memory.IsEmpty ? default : memory.Pin();
        try
        {
            Native.rnn_session_set_scratch(this, pin.Pointer, memory.Length);
            (pin, Handle.Scratch) = (Handle.Scratch, pin);
        }
        finally
        {
            pin.Dispose();
        }
    });

    // Neither another change nor the handle's release may come between a call and its bookkeeping.
    private void Lend(Action change)
    {
        bool isHeld = false;
        try
        {
            Handle.DangerousAddRef(ref isHeld);
            lock (Handle) change();
        }
        finally
        {
            if (isHeld) Handle.DangerousRelease();
        }
    }

    [UnmanagedCallersOnly]
    [SuppressMessage("Design", "CA1031", Justification = "No exception may reach the library.")]
    private static void RunTasks(nint context, int count, nint function, nint argument)
    {
        try
        {
            if (GCHandle.FromIntPtr(context).Target is SessionHandle { Pool: { } pool })
                RunTasksOn(pool, count, function, argument);
        }
        catch (Exception)
        {
            // The library does the work that was left out.
        }
    }

    // A task that begins after this has returned does nothing.
    private static void RunTasksOn(TaskScheduler pool, int count, nint function, nint argument)
    {
        const int Closed = int.MinValue;
        int running = 0;
        void Run()
        {
            if (Interlocked.Increment(ref running) > 0) ((delegate* unmanaged<nint, void>)function)(argument);
            Interlocked.Decrement(ref running);
        }
        try
        {
            for (int helper = 1; helper < count; helper++)
                _ = Task.Factory.StartNew(Run, CancellationToken.None, TaskCreationOptions.None, pool);
            Run();
        }
        finally
        {
            while (Interlocked.CompareExchange(ref running, Closed, 0) != 0) Thread.Yield();
        }
    }
}
