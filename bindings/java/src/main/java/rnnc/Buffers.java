package rnnc;

import java.nio.Buffer;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.nio.LongBuffer;

/** Checks buffers, and cuts each to its remaining elements, since the glue reads all of it. */
final class Buffers {
    private Buffers() {}

    static Buffer read(FloatBuffer buffer, String name) {
        return buffer == null ? null : remaining(buffer, buffer.order(), name);
    }

    static Buffer read(IntBuffer buffer, String name) {
        return buffer == null ? null : remaining(buffer, buffer.order(), name);
    }

    static Buffer written(FloatBuffer buffer, String name) {
        return writable(read(buffer, name), name);
    }

    static Buffer written(IntBuffer buffer, String name) {
        return writable(read(buffer, name), name);
    }

    static Buffer written(LongBuffer buffer, String name) {
        return writable(remaining(buffer, buffer.order(), name), name);
    }

    static Buffer written(ByteBuffer buffer, String name) {
        return writable(remaining(buffer, buffer.order(), name), name);
    }

    private static Buffer writable(Buffer buffer, String name) {
        if (buffer != null && buffer.isReadOnly()) {
            throw new IllegalArgumentException(name + " is a read-only buffer");
        }
        return buffer;
    }

    static Buffer remaining(Buffer buffer, ByteOrder order, String name) {
        if (!buffer.isDirect()) {
            throw new IllegalArgumentException(
                    name + " is a heap buffer; make it with ByteBuffer.allocateDirect");
        }
        if (order != ByteOrder.nativeOrder()) {
            throw new IllegalArgumentException(
                    name + " is " + order + "; make it with order(ByteOrder.nativeOrder())");
        }
        return buffer.remaining() == buffer.capacity() ? buffer : buffer.slice();
    }

    static float[] floats(long count) {
        return new float[length(count)];
    }

    static int length(long count) {
        if (count > Integer.MAX_VALUE) {
            throw new IllegalArgumentException(count + " numbers are too many for a Java array");
        }
        return (int) count;
    }
}
