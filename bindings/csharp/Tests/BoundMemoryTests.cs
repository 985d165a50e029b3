using System.Buffers;
using System.Runtime.CompilerServices;

internal static class BoundMemoryTests
{
    public static void StaysPinnedForAsLongAsItIsBound()
    {
        Session first = SessionOf(RunningTotal()), second = SessionOf(RunningTotal());
        Watched replaced = new([0, 0]), input = new([1, 2]), output = new([0, 0]), refused = new([0]);
        Tensor x = Tensor.Wrap(Cpu, replaced.Memory, [2]);
        first.BindInput("x", x);
        first.BindInput("x", x);
        second.BindInput("x", x);
        BindAndDrop(first, output);
        x.SetData(input.Memory);
        Refused(Status.InvalidArgument, "count", () => x.SetData(refused.Memory));
        using (Tensor wrong = Tensor.Wrap(Cpu, refused.Memory, []))
            Refused(Status.InvalidArgument, "expected", () => first.BindInput("x", wrong));
        x.Dispose();
        Throws<ObjectDisposedException>("Tensor", () => x.ToArray());
        second.BindInput("x", null);
        Collect();
        Equal((0, 0, 1, 1), (replaced.Pins, refused.Pins, input.Pins, output.Pins));
        first.Run();
        Same([-1, -2], output.GetSpan());

        first.BindOutput("y", null);
        Equal((1, 0), (input.Pins, output.Pins));
        first.Dispose();
        Equal(0, input.Pins);
    }

    public static void IsUnpinnedWithASessionThatIsCollected()
    {
        Watched output = new([0, 0]);
        BindAndDrop(null, output);
        Collect();
        Equal(0, output.Pins);
    }

    public static void IsNeitherReplacedNorUnpinnedDuringARun()
    {
        // Large enough for threads, so that the pool is called in the middle of a call.
        using var model = new Model(1).AddRecurrent(Cell.Mgu, 128).InitializeWeights(1);
        using var plan = new Plan(model, new Options { Threads = 4 });
        var session = new Session(plan);
        float[] expected = session.Execute(32, 32, Wave(1024));
        Watched memory = new(Wave(1024));
        Tensor input = Tensor.Wrap(Cpu, memory.Memory, [32, 32, 1]);
        using var output = new Tensor(Cpu, ElementType.F32, [32, 32, 128]);
        Status? duringExecute = null;
        session.SetThreadPool(new Pool(_ =>
            duringExecute = Throws<RnnException>("tensor", () => input.SetData(Wave(1024))).Status), 2);
        session.Execute(input, output);
        Equal(Status.Busy, duringExecute);

        int? pinsDuringRun = null;
        output.CopyFrom(new float[expected.Length]);
        session.BindInput("input", input);
        session.BindOutput("output", output);
        session.SetThreadPool(new Pool(_ =>
        {
            Refused(Status.Busy, "tensor", () => input.SetData(Wave(1024)));
            Refused(Status.Busy, "session", () => session.BindInput("input", null));
            input.Dispose();
            session.Dispose();
            Collect();
            pinsDuringRun = memory.Pins;
        }), 2);
        session.Run();
        Equal((1, 0), (pinsDuringRun, memory.Pins));
        Same(expected, output.ToArray());
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    private static void BindAndDrop(Session? session, Watched output) =>
        (session ?? SessionOf(RunningTotal())).BindOutput("y", Tensor.Wrap(Cpu, output.Memory, [2]));

    // An array that counts its pins.
    private sealed unsafe class Watched(float[] values) : MemoryManager<float>
    {
        private MemoryHandle pin;

        public int Pins { get; private set; }

        public override Span<float> GetSpan() => values;

        public override MemoryHandle Pin(int elementIndex)
        {
            if (Pins++ == 0) pin = values.AsMemory().Pin();
            return new((float*)pin.Pointer + elementIndex, pinnable: this);
        }

        public override void Unpin()
        {
            if (--Pins == 0) pin.Dispose();
        }

        protected override void Dispose(bool disposing) => pin.Dispose();
    }
}
