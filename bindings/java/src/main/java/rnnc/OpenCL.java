package rnnc;

import java.util.Objects;

/**
 * For a program that has OpenCL objects of its own; others need only {@link EngineKind#OPENCL}.
 *
 * <p>Each object is its C handle in a {@code long}, as in LWJGL, and must be a live one. The
 * library retains each object that it is given. One that a method here returns is borrowed, for as
 * long as its holder is open and reachable, except for events, which the caller releases.
 */
public final class OpenCL {
    private OpenCL() {}

    /** {@return a new engine on one of a context's devices} */
    public static Engine createEngine(long context, long device) {
        return new Engine(Native.rnn_opencl_engine_create(context, device));
    }

    /** {@return an engine's {@code cl_context}} */
    public static long context(Engine engine) {
        return Native.rnn_opencl_engine_get_context(engine);
    }

    /** {@return an engine's {@code cl_device_id}} */
    public static long device(Engine engine) {
        return Native.rnn_opencl_engine_get_device(engine);
    }

    /** {@return a new session on an in-order queue of the plan's context and device} */
    public static Session createSession(Plan plan, long queue) {
        return new Session(Native.rnn_opencl_session_create(plan, queue), plan);
    }

    /** {@return a session's {@code cl_command_queue}} */
    public static long queue(Session session) {
        return Native.rnn_opencl_session_get_queue(session);
    }

    /**
     * {@return a tensor around a buffer that kernels may read and write} {@code offset} counts the
     * elements before its first, and {@code strides} is null for a dense one.
     */
    public static Tensor wrapTensor(Engine engine, ElementType type, long buffer, long offset,
            long[] shape, long[] strides) {
        int rank = Tensor.rankOf(shape, strides);
        return new Tensor(Native.rnn_opencl_tensor_wrap(
                engine, type.code(), shape, strides, rank, buffer, offset), null);
    }

    /** {@return a tensor's {@code cl_mem}} */
    public static long buffer(Tensor tensor) {
        return Native.rnn_opencl_tensor_get_buffer(tensor, new long[1]);
    }

    /** {@return the elements of a tensor's buffer before its own first} */
    public static long offset(Tensor tensor) {
        long[] offset = new long[1];
        Native.rnn_opencl_tensor_get_buffer(tensor, offset);
        return offset[0];
    }

    /** Queues a call on tensors in the device's memory, and does not wait for it. */
    public static void execute(Session session, Tensor input, Tensor output, CallFlag... flags) {
        Native.rnn_opencl_execute(session, input, output, session.sizes.bitsOf(flags), null, null);
    }

    /** Queues a call to start after some events, and returns an event for its end. */
    public static long executeAfter(
            long[] events, Session session, Tensor input, Tensor output, CallFlag... flags) {
        long[] done = new long[1];
        Native.rnn_opencl_execute(session, input, output, session.sizes.bitsOf(flags),
                Objects.requireNonNull(events, "events"), done);
        return done[0];
    }

    /**
     * Queues a backward pass on tensors in the device's memory, and does not wait for it. {@code
     * record} is null for the session's own, and {@code inputGradient} if it is not wanted.
     */
    public static void backward(Session session, Record record, Tensor outputGradient,
            Tensor inputGradient, CallFlag... flags) {
        Native.rnn_opencl_backward(session, record, outputGradient, inputGradient,
                CallFlag.combine(flags), null, null);
    }

    /** As {@link #backward}, but it starts after some events, and returns an event for its end. */
    public static long backwardAfter(long[] events, Session session, Record record,
            Tensor outputGradient, Tensor inputGradient, CallFlag... flags) {
        long[] done = new long[1];
        Native.rnn_opencl_backward(session, record, outputGradient, inputGradient,
                CallFlag.combine(flags), Objects.requireNonNull(events, "events"), done);
        return done[0];
    }
}
