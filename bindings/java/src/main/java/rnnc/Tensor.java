package rnnc;

import java.lang.ref.Reference;
import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;
import java.util.Arrays;

/**
 * An array of any type and layout, on an engine. Its rank is 0 to 8, and strides count elements.
 * Threads may share it while none writes to it.
 */
public final class Tensor extends Resource {
    /** For the tensors through which arrays are copied; a tensor's own engine may be closed. */
    private static final class Host {
        static final Engine ENGINE = Engine.cpu();
    }

    /** Null once it is closed, so that a closed tensor keeps no buffer alive. */
    private volatile TensorMemory memory;
    private volatile boolean isQuantized;

    Tensor(long address, Buffer buffer) {
        this(new TensorMemory(buffer), address);
    }

    private Tensor(TensorMemory memory, long address) {
        super(address, tensor -> {
            Native.rnn_tensor_destroy(tensor);
            Reference.reachabilityFence(memory);
        }, memory.inUse());
        this.memory = memory;
    }

    /** Makes a dense tensor of zero bits, in the engine's memory. */
    public Tensor(Engine engine, ElementType type, long... shape) {
        this(Native.rnn_tensor_create(engine, type.code(), shape), null);
    }

    /** Makes a dense F32 tensor that shares a buffer's memory, and keeps it alive. */
    public static Tensor wrap(Engine engine, FloatBuffer data, long... shape) {
        Buffer memory = Buffers.written(data, "data");
        return wrap(engine, ElementType.F32, memory, memory.capacity(), shape, null);
    }

    /** Makes a dense S32 tensor that shares a buffer's memory, and keeps it alive. */
    public static Tensor wrap(Engine engine, IntBuffer data, long... shape) {
        Buffer memory = Buffers.written(data, "data");
        return wrap(engine, ElementType.S32, memory, memory.capacity(), shape, null);
    }

    /** Makes a dense S64 tensor that shares a buffer's memory, and keeps it alive. */
    public static Tensor wrap(Engine engine, LongBuffer data, long... shape) {
        Buffer memory = Buffers.written(data, "data");
        return wrap(engine, ElementType.S64, memory, memory.capacity(), shape, null);
    }

    /**
     * Makes a tensor that shares a buffer's memory, and keeps it alive. {@code strides} is null for
     * a dense one. Its axes may lie in any order and have gaps, but not overlap.
     */
    public static Tensor wrap(
            Engine engine, ElementType type, ByteBuffer data, long[] shape, long[] strides) {
        Buffer memory = Buffers.written(data, "data");
        return wrap(engine, type, memory, memory.capacity() / bytesOf(type), shape, strides);
    }

    /**
     * Points a wrapped tensor at another buffer, also where it is bound, and lets go of the old one.
     * During a call that uses the tensor, it is refused with {@link Status#BUSY}.
     */
    public void setData(ByteBuffer data) {
        Buffer buffer = Buffers.written(data, "data");
        memory().replace(this, buffer, buffer.capacity() / bytesOf(type()));
    }

    /** As {@link #setData(ByteBuffer)}, for an F32 tensor. */
    public void setData(FloatBuffer data) {
        setData(ElementType.F32, Buffers.written(data, "data"));
    }

    /** As {@link #setData(ByteBuffer)}, for an S32 tensor. */
    public void setData(IntBuffer data) {
        setData(ElementType.S32, Buffers.written(data, "data"));
    }

    /** As {@link #setData(ByteBuffer)}, for an S64 tensor. */
    public void setData(LongBuffer data) {
        setData(ElementType.S64, Buffers.written(data, "data"));
    }

    /** {@return what it holds} */
    public ElementType type() {
        return Codes.find(ElementType.values(), query(Native.RNN_TENSOR_TYPE));
    }

    /** {@return its number of axes} */
    public int rank() {
        return (int) query(Native.RNN_TENSOR_RANK);
    }

    /** {@return its number of elements} */
    public long count() {
        return query(Native.RNN_TENSOR_COUNT);
    }

    /** {@return the length of each axis} */
    public long[] shape() {
        long[] shape = new long[rank()];
        Native.rnn_tensor_get_shape(this, shape);
        return shape;
    }

    /** {@return the elements between neighbours on each axis} */
    public long[] strides() {
        long[] strides = new long[rank()];
        Native.rnn_tensor_get_strides(this, strides);
        return strides;
    }

    /** {@return its first element's address, valid while it is open} Refused for device memory. */
    public long address() {
        return Native.rnn_tensor_get_data(this);
    }

    /** {@return what its codes stand for} */
    public Quantization getQuantization() {
        double[] scale = new double[1];
        double[] shift = new double[1];
        Native.rnn_tensor_get_quantization(this, scale, shift);
        return new Quantization(type(), scale[0], shift[0]);
    }

    /** Says that a code stands for (code - shift) / scale. Codes are no numbers without it. */
    public void setQuantization(double scale, double shift) {
        Native.rnn_tensor_set_quantization(this, scale, shift);
        isQuantized = true;
    }

    /** Copies into a tensor of the same shape, rounding to the nearest that it can hold. */
    public void copyTo(Tensor target) {
        Native.rnn_tensor_copy(this, target);
    }

    /** Copies numbers in, in row-major order, rounding to the nearest that it can hold. */
    public void copyFrom(float[] values) {
        checkCount(values.length);
        try (Tensor source = wrap(Host.ENGINE, newFloats().put(values).flip(), shape())) {
            source.copyTo(this);
        }
    }

    /** Copies integers in, as {@link #toLongArray} gives them. One out of range is refused. */
    public void copyFrom(long[] values) {
        checkCount(values.length);
        ElementType type = integerType();
        ByteBuffer elements = newBuffer(type);
        for (int at = 0; at < values.length; at++) Integers.put(elements, type, at, values[at]);
        try (Tensor source = twinIn(elements)) {
            source.copyTo(this);
        }
    }

    /** {@return a copy of its numbers, in row-major order} */
    public float[] toArray() {
        float[] values = Buffers.floats(count());
        FloatBuffer buffer = newFloats();
        try (Tensor target = wrap(Host.ENGINE, buffer, shape())) {
            copyTo(target);
        }
        buffer.get(values);
        return values;
    }

    /** {@return a copy of its integers, codes or truth values (0 or 1), in row-major order} */
    public long[] toLongArray() {
        ElementType type = integerType();
        ByteBuffer elements = newBuffer(type);
        try (Tensor target = twinIn(elements)) {
            copyTo(target);
        }
        long[] values = new long[(int) count()];
        Arrays.setAll(values, at -> Integers.get(elements, type, at));
        return values;
    }

    /** Frees it once any running call has ended. A session to which it is bound can still use it. */
    @Override
    public void close() {
        super.close();
        memory = null;
    }

    TensorMemory memory() {
        TensorMemory held = memory;
        if (held == null) throw new IllegalStateException("the Tensor is closed");
        return held;
    }

    @Override
    String summary() {
        return type().shortName() + " " + Arrays.toString(shape());
    }

    /** A dense copy of a batch-first input, with its first two axes swapped. */
    Tensor toStepsFirst() {
        ElementType type = rank() == 2 ? ElementType.S32 : ElementType.F32;
        Buffer memory = newFloats();
        Tensor copy = wrap(Host.ENGINE, type, memory, memory.capacity(), swapped(shape()), null);
        long[] strides = swapped(copy.strides());
        try (Tensor view = wrap(Host.ENGINE, type, memory, memory.capacity(), shape(), strides)) {
            copyTo(view);
        }
        return copy;
    }

    private static long[] swapped(long[] axes) {
        long[] result = axes.clone();
        result[0] = axes[1];
        result[1] = axes[0];
        return result;
    }

    /** The number of axes of a shape, which its strides must share. */
    static int rankOf(long[] shape, long[] strides) {
        if (strides != null && strides.length != shape.length) {
            throw new IllegalArgumentException(
                    "strides has " + strides.length + " axes, but shape has " + shape.length);
        }
        return shape.length;
    }

    private static Tensor wrap(
            Engine engine, ElementType type, Buffer data, int count, long[] shape, long[] strides) {
        int rank = rankOf(shape, strides);
        return new Tensor(
                Native.rnn_tensor_wrap(engine, type.code(), shape, strides, rank, data, count), data);
    }

    private static int bytesOf(ElementType type) {
        return switch (type) {
            case S64 -> 8;
            case F32, S32 -> 4;
            case BF16, F16, S16 -> 2;
            case U8, S8, BOOL -> 1;
        };
    }

    private void setData(ElementType type, Buffer data) {
        if (query(Native.RNN_TENSOR_TYPE) != type.code()) {
            throw new IllegalArgumentException(
                    "data is " + type.shortName() + ", but the tensor is " + type().shortName());
        }
        memory().replace(this, data, data.capacity());
    }

    private void checkCount(int length) {
        if (length != count()) {
            throw new IllegalArgumentException(
                    "values has " + length + " elements; expected " + count());
        }
    }

    private ElementType integerType() {
        ElementType type = type();
        return switch (type) {
            case F32, BF16, F16 -> throw new IllegalArgumentException(
                    "the tensor is " + type.shortName() + "; copy it to or from an array of floats");
            default -> type;
        };
    }

    /** A dense tensor to which, and from which, this one is copied bit for bit. */
    private Tensor twinIn(ByteBuffer elements) {
        Tensor twin = wrap(Host.ENGINE, type(), elements, shape(), null);
        if (isQuantized) {
            Quantization codes = getQuantization();
            twin.setQuantization(codes.scale(), codes.shift());
        }
        return twin;
    }

    private FloatBuffer newFloats() {
        return newBuffer(ElementType.F32).asFloatBuffer();
    }

    private ByteBuffer newBuffer(ElementType type) {
        if (count() > Integer.MAX_VALUE / bytesOf(type)) {
            throw new IllegalArgumentException(count() + " numbers are too many for a Java buffer");
        }
        int bytes = (int) count() * bytesOf(type);
        return ByteBuffer.allocateDirect(bytes).order(ByteOrder.nativeOrder());
    }

    private long query(int key) {
        return Native.rnn_tensor_query(this, key);
    }
}
