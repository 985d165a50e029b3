using System.Buffers;

namespace RnnC;

// The memory that a tensor wraps, if any. It stays pinned while anything holds it: the tensor's
// handle at first, and then also each session to which the tensor is bound.
internal sealed unsafe class TensorMemory
{
    private readonly object gate = new();
    private MemoryHandle pin;
    private int holders = 1;
    private int calls;

    public void Adopt(MemoryHandle first) => pin = first;

    public void Hold()
    {
        lock (gate) holders++;
    }

    public void Release()
    {
        lock (gate)
        {
            if (--holders == 0) pin.Dispose();
        }
    }

    // For each call that may touch the memory.
    public Call BeginCall()
    {
        lock (gate) calls++;
        return new(this);
    }

    public void EndCall()
    {
        lock (gate) calls--;
    }

    // It takes the new pin over, even if it fails.
    public void Replace(Tensor tensor, MemoryHandle other, long count)
    {
        Hold(); // the tensor may be disposed of meanwhile
        try
        {
            lock (gate)
            {
                if (calls != 0) throw new RnnException(Status.Busy, "another call is using the tensor");
                Native.rnn_tensor_set_data(tensor, other.Pointer, count);
                (other, pin) = (pin, other);
            }
        }
        finally
        {
            other.Dispose();
            Release();
        }
    }

    public readonly struct Call(TensorMemory memory) : IDisposable
    {
        public void Dispose() => memory.EndCall();
    }
}
