namespace RnnC;

/// <summary>
/// For a program that has OpenCL objects of its own; others need only
/// <see cref="EngineKind.OpenCL"/>.
/// </summary>
/// <remarks>
/// Each object is its C handle, and must be a live one. The library retains each object that it is
/// given. One that a method here returns is borrowed, until its holder is disposed of or collected,
/// except for events, which the caller releases.
/// </remarks>
public static unsafe class OpenCL
{
    /// <summary>Makes an engine on one of a context's devices.</summary>
    public static Engine CreateEngine(nint context, nint device)
    {
        Native.rnn_opencl_engine_create(context, device, out var handle);
        return new(handle);
    }

    /// <summary>Returns an engine's cl_context.</summary>
    public static nint GetContext(Engine engine)
    {
        Native.rnn_opencl_engine_get_context(engine, out nint context);
        return context;
    }

    /// <summary>Returns an engine's cl_device_id.</summary>
    public static nint GetDevice(Engine engine)
    {
        Native.rnn_opencl_engine_get_device(engine, out nint device);
        return device;
    }

    /// <summary>Makes a session on an in-order queue of the plan's context and device.</summary>
    public static Session CreateSession(Plan plan, nint queue)
    {
        Native.rnn_opencl_session_create(plan, queue, out var handle);
        return new(handle, plan);
    }

    /// <summary>Returns a session's cl_command_queue.</summary>
    public static nint GetQueue(Session session)
    {
        Native.rnn_opencl_session_get_queue(session, out nint queue);
        return queue;
    }

    /// <summary>Makes a tensor around a buffer that kernels may read and write.</summary>
    /// <remarks>The offset counts the elements before its first. Without strides it is dense.</remarks>
    public static Tensor WrapTensor(Engine engine, ElementType type, nint buffer, long offset,
        ReadOnlySpan<long> shape, ReadOnlySpan<long> strides = default)
    {
        Native.rnn_opencl_tensor_wrap(engine, (int)type, shape, strides,
            Tensor.RankOf(shape, strides), buffer, offset, out var handle);
        return new(handle);
    }

    /// <summary>Returns a tensor's cl_mem, and the elements there before its own first.</summary>
    public static (nint Buffer, long Offset) GetBuffer(Tensor tensor)
    {
        Native.rnn_opencl_tensor_get_buffer(tensor, out nint buffer, out long offset);
        return (buffer, offset);
    }

    /// <summary>Queues a call on tensors in the device's memory, and does not wait for it.</summary>
    public static void Execute(
        Session session, Tensor input, Tensor output, CallFlags flags = CallFlags.None) =>
        Native.rnn_opencl_execute(
            session, input, output, (int)Argument.NotNull(session).WithModels(flags), [], null);

    /// <summary>Queues a call to start after some events, and returns an event for its end.</summary>
    public static nint ExecuteAfter(ReadOnlySpan<nint> events, Session session, Tensor input,
        Tensor output, CallFlags flags = CallFlags.None)
    {
        nint done;
        Native.rnn_opencl_execute(
            session, input, output, (int)Argument.NotNull(session).WithModels(flags), events, &done);
        return done;
    }

    /// <summary>Queues a backward pass on tensors in the device's memory, and does not wait.</summary>
    /// <remarks>Without a record it differentiates the session's own.</remarks>
    public static void Backward(Session session, Tensor outputGradient,
        Tensor? inputGradient = null, Record? record = null, CallFlags flags = CallFlags.None) =>
        Native.rnn_opencl_backward(
            session, record, outputGradient, inputGradient, (int)flags, [], null);

    /// <summary>
    /// As <see cref="Backward"/>, but it starts after some events, and returns an event for its end.
    /// </summary>
    public static nint BackwardAfter(ReadOnlySpan<nint> events, Session session,
        Tensor outputGradient, Tensor? inputGradient = null, Record? record = null,
        CallFlags flags = CallFlags.None)
    {
        nint done;
        Native.rnn_opencl_backward(
            session, record, outputGradient, inputGradient, (int)flags, events, &done);
        return done;
    }
}
