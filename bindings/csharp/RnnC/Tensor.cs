using System.Buffers;

namespace RnnC;

/// <summary>
/// An array of any type and layout, on an engine. Its rank is 1 to 3, and strides count elements.
/// Threads may share it while none writes to it.
/// </summary>
public sealed unsafe class Tensor : IDisposable
{
    // For the tensors through which spans are copied; a tensor's own engine may be disposed of.
    private static readonly Lazy<Engine> Host = new(() => new Engine());

    internal readonly TensorHandle Handle;

    /// <summary>Makes a dense tensor of zero bits, in the engine's memory.</summary>
    public Tensor(Engine engine, ElementType type, ReadOnlySpan<long> shape) =>
        Native.rnn_tensor_create(engine, (int)type, shape, out Handle);

    internal Tensor(TensorHandle handle) => Handle = handle;

    /// <summary>What it holds.</summary>
    public ElementType Type => (ElementType)Query(Native.RNN_TENSOR_TYPE);

    /// <summary>Its number of axes.</summary>
    public int Rank => (int)Query(Native.RNN_TENSOR_RANK);

    /// <summary>Its number of elements.</summary>
    public long Count => Query(Native.RNN_TENSOR_COUNT);

    /// <summary>The length of each axis.</summary>
    public ReadOnlySpan<long> Shape
    {
        get
        {
            var shape = new long[Rank];
            Native.rnn_tensor_get_shape(this, shape);
            return shape;
        }
    }

    /// <summary>The elements between neighbours on each axis.</summary>
    public ReadOnlySpan<long> Strides
    {
        get
        {
            var strides = new long[Rank];
            Native.rnn_tensor_get_strides(this, strides);
            return strides;
        }
    }

    /// <summary>Its first element's address, valid while it lives. Refused for device memory.</summary>
    public nint Address
    {
        get
        {
            Native.rnn_tensor_get_data(this, out nint data);
            return data;
        }
    }

    /// <summary>What its codes stand for.</summary>
    public Quantization Quantization
    {
        get
        {
            Native.rnn_tensor_get_quantization(this, out double scale, out double shift);
            return new(Type, scale, shift);
        }
    }

    /// <summary>Makes an F32 tensor that shares memory, and pins it until disposed of.</summary>
    /// <remarks>Without strides it is dense. Axes may lie in any order and have gaps.</remarks>
    public static Tensor Wrap(Engine engine, Memory<float> data, ReadOnlySpan<long> shape,
        ReadOnlySpan<long> strides = default) => Wrap(engine, ElementType.F32, data, shape, strides);

    /// <summary>Makes a tensor that shares memory, and pins it until disposed of.</summary>
    /// <remarks>Without strides it is dense. Axes may lie in any order and have gaps.</remarks>
    /// <typeparam name="T">Of the element type's size, or else bytes.</typeparam>
    public static Tensor Wrap<T>(Engine engine, ElementType type, Memory<T> data,
        ReadOnlySpan<long> shape, ReadOnlySpan<long> strides = default) where T : unmanaged
    {
        int elementBytes = type switch
        {
            ElementType.U8 or ElementType.S8 => 1,
            ElementType.BF16 or ElementType.F16 or ElementType.S16 => 2,
            _ => 4,
        };
        if (sizeof(T) != elementBytes && typeof(T) != typeof(byte))
            throw new ArgumentException($"{typeof(T).Name} is not the size of {type}.", nameof(data));
        long count = (long)data.Length * sizeof(T) / elementBytes;
        MemoryHandle pin = data.Pin();
        try
        {
            Tensor tensor = WrapPinned(engine, type, pin.Pointer, count, shape, strides);
            tensor.Handle.Pin = pin;
            return tensor;
        }
        catch
        {
            pin.Dispose();
            throw;
        }
    }

    /// <summary>Says that a code stands for (code - shift) / scale.</summary>
    public void SetQuantization(double scale, double shift) =>
        Native.rnn_tensor_set_quantization(this, scale, shift);

    /// <summary>Copies into a tensor of the same shape, rounding to what it can hold.</summary>
    public void CopyTo(Tensor target) => Native.rnn_tensor_copy(this, target);

    /// <summary>Copies its numbers out, in row-major order.</summary>
    public void CopyTo(Span<float> values)
    {
        fixed (float* data = values)
        {
            using Tensor target = WrapValues(data, values);
            CopyTo(target);
        }
    }

    /// <summary>Copies numbers in, in row-major order, rounding to what it can hold.</summary>
    public void CopyFrom(ReadOnlySpan<float> values)
    {
        fixed (float* data = values)
        {
            using Tensor source = WrapValues(data, values);
            source.CopyTo(this);
        }
    }

    /// <summary>Returns a copy of its numbers, in row-major order.</summary>
    public float[] ToArray()
    {
        var values = Floats.New(Count);
        CopyTo(values);
        return values;
    }

    /// <summary>Its type and shape.</summary>
    public override string ToString() =>
        Summary.Of(nameof(Tensor), () => $"{Type} [{string.Join(", ", Shape.ToArray())}]");

    /// <inheritdoc cref="Engine.Dispose"/>
    public void Dispose() => Handle.Dispose();

    // A dense copy of a batch-first input, with its first two axes swapped.
    internal Tensor ToStepsFirst()
    {
        static long[] Swapped(ReadOnlySpan<long> axes) => [axes[1], axes[0], .. axes[2..]];
        ElementType type = Rank == 2 ? ElementType.S32 : ElementType.F32;
        var copy = new Tensor(Host.Value, type, Swapped(Shape));
        using Tensor view =
            WrapPinned(Host.Value, type, (void*)copy.Address, Count, Shape, Swapped(copy.Strides));
        CopyTo(view);
        return copy;
    }

    internal static int RankOf(ReadOnlySpan<long> shape, ReadOnlySpan<long> strides) =>
        strides.IsEmpty || strides.Length == shape.Length
            ? shape.Length
            : throw new ArgumentException(
                $"There are {strides.Length} strides for {shape.Length} axes.", nameof(strides));

    private static Tensor WrapPinned(Engine engine, ElementType type, void* data, long count,
        ReadOnlySpan<long> shape, ReadOnlySpan<long> strides)
    {
        Native.rnn_tensor_wrap(
            engine, (int)type, shape, strides, RankOf(shape, strides), data, count, out var handle);
        return new(handle);
    }

    private Tensor WrapValues(float* data, ReadOnlySpan<float> values) => values.Length == Count
        ? WrapPinned(Host.Value, ElementType.F32, data, values.Length, Shape, [])
        : throw new ArgumentException(
            $"There are {values.Length} values; expected {Count}.", nameof(values));

    private long Query(int key)
    {
        Native.rnn_tensor_query(this, key, out long value);
        return value;
    }
}
