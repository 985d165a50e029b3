using static Driver;

// One model and one shape throughout, since PoCL is slow to compile.
internal static class OpenCLTests
{
    private static readonly Options Training = new() { Training = true };
    private static readonly Engine Found = new(EngineKind.OpenCL);
    private static readonly nint Device = OpenCL.GetDevice(Found);
    private static readonly nint Context = clCreateContext(0, 1, Device, 0, 0, 0);
    private static readonly nint Queue = clCreateCommandQueue(Context, Device, 0, 0);
    private static readonly Engine Own = OpenCL.CreateEngine(Context, Device);
    private static readonly Plan Compiled = new(Own, Lstm(), Training);
    private static readonly Tensor Input = WaveOnDevice([2, 1, 2]);
    private static readonly float[] Expected = SessionOf(Lstm()).Execute(2, 1, Wave(4));

    public static void RunsOnSpansAsTheProcessorDoes()
    {
        Equal((EngineKind.OpenCL, Context), (Found.Kind, OpenCL.GetContext(Own)));
        using var session = new Session(Compiled);
        Same(Expected, session.Execute(2, 1, Wave(4)), Tolerance);
    }

    public static void LeavesDivisionByZeroAnException()
    {
        using var session = new Session(Compiled);
        Throws<DivideByZeroException>("zero", () => Console.WriteLine(1 / session.Batch));
    }

    public static void WritesIntoTheCallersBuffer()
    {
        float[] memory = [9, 9, 9, 9, 9, 9, 9, 9];
        nint bytes = memory.Length * sizeof(float);
        nint buffer = clCreateBuffer(Context, ReadWriteCopy, bytes, memory, 0);
        using Session session = OpenCL.CreateSession(Compiled, Queue);
        using Tensor output = OpenCL.WrapTensor(Own, ElementType.F32, buffer, offset: 2, [2, 1, 3]);
        Equal((Queue, (buffer, 2)), (OpenCL.GetQueue(session), OpenCL.GetBuffer(output)));
        OpenCL.Execute(session, Input, output);
        Equal(0, clEnqueueReadBuffer(Queue, buffer, isBlocking: true, 0, bytes, memory, 0, 0, 0));
        Same([9, 9, .. Expected], memory, Tolerance);
        Refused(Status.InvalidArgument, "offset is 3",
            () => OpenCL.WrapTensor(Own, ElementType.F32, buffer, offset: 3, [2, 1, 3]));
    }

    public static void TrainsBetweenEvents()
    {
        using Session session = OpenCL.CreateSession(Compiled, Queue);
        using var output = new Tensor(Own, ElementType.F32, [2, 1, 3]);
        RunBehindAGate(gate => OpenCL.ExecuteAfter([gate], session, Input, output));
        Same(Expected, output.ToArray(), Tolerance);

        using var reference = new Session(new Plan(Lstm(), Training));
        var expectedGradient = new float[4];
        reference.Execute(2, 1, Wave(4));
        reference.Backward(Wave(6), expectedGradient);
        using Tensor outputGradient = WaveOnDevice([2, 1, 3]);
        using var gradient = new Tensor(Own, ElementType.F32, [2, 1, 2]);
        RunBehindAGate(gate => OpenCL.BackwardAfter([gate], session, outputGradient, gradient));
        Same(expectedGradient, gradient.ToArray(), Tolerance);

        using (Record record = session.TakeRecord())
            OpenCL.Backward(session, outputGradient, record: record, flags: CallFlags.Accumulate);
        reference.Backward(Wave(6), flags: CallFlags.Accumulate);
        Same(reference.GetFlatGradient(), session.GetFlatGradient(), Tolerance);
    }

    public static void RefusesWhatIsOnTheProcessor()
    {
        using var session = new Session(Compiled);
        Refused(Status.InvalidArgument, "output is in the host's memory",
            () => OpenCL.Execute(session, Input, Tensor.Wrap(Cpu, Wave(6), [2, 1, 3])));
        Refused(Status.InvalidArgument, "the CPU's", () => OpenCL.GetContext(Cpu));
        Refused(Status.InvalidArgument, "context is NULL", () => OpenCL.CreateEngine(0, Device));
        Refused(Status.InvalidState, "device's memory", () => _ = Input.Address);
    }

    public static void LeavesTheRuntimeItsSignals()
    {
        using var session = new Session(Compiled);
        Throws<DivideByZeroException>("zero", () => Equal(0, 7 / session.Batch));
        string[] absent = new string[1];
        Throws<NullReferenceException>("reference", () => Equal(0, absent[0].Length));
    }

    private static Tensor WaveOnDevice(ReadOnlySpan<long> shape)
    {
        var tensor = new Tensor(Own, ElementType.F32, shape);
        tensor.CopyFrom(Wave((int)tensor.Count));
        return tensor;
    }

    private static void RunBehindAGate(Func<nint, nint> call)
    {
        nint gate = clCreateUserEvent(Context, 0), done = call(gate);
        Equal(0, clGetEventInfo(done, ExecutionStatus, sizeof(int), out int status, 0));
        Equal(0, clSetUserEventStatus(gate, Complete));
        Check(status >= Submitted);
        Equal((0, 0, 0), (clWaitForEvents(1, done), clReleaseEvent(done), clReleaseEvent(gate)));
    }
}
