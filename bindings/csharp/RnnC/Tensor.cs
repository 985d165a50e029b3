using System.Buffers;
using System.Diagnostics.CodeAnalysis;

namespace RnnC;

/// <summary>
/// An array of any type and layout, on an engine. Its rank is 0 to 8, and strides count elements.
/// Threads may share it while none writes to it.
/// </summary>
public sealed unsafe class Tensor : IDisposable
{
    // For the tensors through which spans are copied; a tensor's own engine may be disposed of.
    private static readonly Lazy<Engine> Host = new(() => new Engine());

    // The library's NULL.
    internal static readonly Tensor None = new(TensorHandle.None);

    internal readonly TensorHandle Handle;

    // The T of Wrap, which SetData keeps to, so that no bits are read as another type's.
    private Type? wrappedAs;
    private bool isQuantized;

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
        if (sizeof(T) != BytesOf(type) && typeof(T) != typeof(byte))
            throw new ArgumentException($"{typeof(T).Name} is not the size of {type}.", nameof(data));
        long count = (long)data.Length * sizeof(T) / BytesOf(type);
        MemoryHandle pin = data.Pin();
        try
        {
            Tensor tensor = WrapPinned(engine, type, pin.Pointer, count, shape, strides);
            tensor.Handle.Memory.Adopt(pin);
            tensor.wrappedAs = typeof(T);
            return tensor;
        }
        catch
        {
            pin.Dispose();
            throw;
        }
    }

    /// <inheritdoc cref="SetData{T}"/>
    public void SetData(Memory<float> data) => SetData<float>(data);

    /// <summary>
    /// Points a wrapped tensor at other memory of the same type, also where it is bound, and unpins
    /// the old. During a call that uses the tensor, it is refused with <see cref="Status.Busy"/>.
    /// </summary>
    public void SetData<T>(Memory<T> data) where T : unmanaged
    {
        if (wrappedAs is not null && wrappedAs != typeof(T))
        {
            throw new ArgumentException(
                $"The tensor wraps {wrappedAs.Name}, not {typeof(T).Name}.", nameof(data));
        }
        long count = (long)data.Length * sizeof(T) / BytesOf(Type);
        Handle.Memory.Replace(this, data.Pin(), count);
    }

    /// <summary>Says that a code stands for (code - shift) / scale.</summary>
    public void SetQuantization(double scale, double shift)
    {
        Native.rnn_tensor_set_quantization(this, scale, shift);
        isQuantized = true;
    }

    /// <summary>Copies into a tensor of the same shape, rounding to what it can hold.</summary>
    public void CopyTo(Tensor target) => Native.rnn_tensor_copy(this, target);

    /// <summary>Copies its numbers out, in row-major order.</summary>
    public void CopyTo(Span<float> values)
    {
        fixed (float* data = values)
        {
            using Tensor target = WrapValues<float>(ElementType.F32, data, values);
            CopyTo(target);
        }
    }

    /// <summary>Copies numbers in, in row-major order, rounding to what it can hold.</summary>
    public void CopyFrom(ReadOnlySpan<float> values)
    {
        fixed (float* data = values)
        {
            using Tensor source = WrapValues(ElementType.F32, data, values);
            source.CopyTo(this);
        }
    }

    /// <summary>Returns a copy of its numbers, in row-major order.</summary>
    public float[] ToArray()
    {
        var values = Arrays.New<float>(Count);
        CopyTo(values);
        return values;
    }

    /// <summary>Copies its elements out unchanged, in row-major order.</summary>
    /// <typeparam name="T">The element type's own: long for S64, bool for Bool, and so on.</typeparam>
    public void CopyElementsTo<T>(Span<T> values) where T : unmanaged
    {
        fixed (T* data = values)
        {
            using Tensor target = WrapElements<T>(data, values);
            CopyTo(target);
        }
    }

    /// <summary>Copies elements in unchanged, in row-major order.</summary>
    /// <inheritdoc cref="CopyElementsTo" path="/typeparam"/>
    public void CopyElementsFrom<T>(ReadOnlySpan<T> values) where T : unmanaged
    {
        fixed (T* data = values)
        {
            using Tensor source = WrapElements(data, values);
            source.CopyTo(this);
        }
    }

    /// <summary>Returns an unchanged copy of its elements, in row-major order.</summary>
    /// <inheritdoc cref="CopyElementsTo" path="/typeparam"/>
    public T[] ToArray<T>() where T : unmanaged
    {
        var values = Arrays.New<T>(Count);
        CopyElementsTo<T>(values);
        return values;
    }

    /// <summary>Its type and shape.</summary>
    public override string ToString() =>
        Summary.Of(nameof(Tensor), () => $"{Type} [{string.Join(", ", Shape.ToArray())}]");

    /// <summary>
    /// Frees it once any running call has ended. A session to which it is bound can still use it.
    /// </summary>
    public void Dispose() => Handle.Dispose();

    // A dense copy of a batch-first input, with its first two axes swapped.
    [SuppressMessage("Reliability", "CA2000", Justification = "The caller disposes of the copy.")]
    internal Tensor ToStepsFirst()
    {
        static long[] Swapped(ReadOnlySpan<long> axes) => [axes[1], axes[0], .. axes[2..]];
        ElementType type = Rank == 2 ? ElementType.S32 : ElementType.F32;
        var copy = new Tensor(Host.Value, type, Swapped(Shape));
        try
        {
            using Tensor view =
                WrapPinned(Host.Value, type, (void*)copy.Address, Count, Shape, Swapped(copy.Strides));
            CopyTo(view);
            return copy;
        }
        catch
        {
            copy.Dispose();
            throw;
        }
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

    private static int BytesOf(ElementType type) => type switch
    {
        ElementType.U8 or ElementType.S8 or ElementType.Bool => 1,
        ElementType.BF16 or ElementType.F16 or ElementType.S16 => 2,
        ElementType.S64 => 8,
        _ => 4,
    };

    // A dense tensor to which, and from which, this one is copied bit for bit.
    private Tensor WrapElements<T>(void* data, ReadOnlySpan<T> values) where T : unmanaged
    {
        bool suits = (Type, default(T)) is (ElementType.F32, float) or (ElementType.F16, Half)
            or (ElementType.BF16, ushort) or (ElementType.U8, byte) or (ElementType.S8, sbyte)
            or (ElementType.S16, short) or (ElementType.S32, int) or (ElementType.S64, long)
            or (ElementType.Bool, bool);
        if (!suits)
            throw new ArgumentException($"The tensor is {Type}, not {typeof(T).Name}.", nameof(values));
        Tensor twin = WrapValues(Type, data, values);
        if (isQuantized) twin.SetQuantization(Quantization.Scale, Quantization.Shift);
        return twin;
    }

    private Tensor WrapValues<T>(ElementType type, void* data, ReadOnlySpan<T> values) =>
        values.Length == Count
        ? WrapPinned(Host.Value, type, data, values.Length, Shape, [])
        : throw new ArgumentException(
            $"There are {values.Length} values; expected {Count}.", nameof(values));

    private long Query(int key)
    {
        Native.rnn_tensor_query(this, key, out long value);
        return value;
    }
}
