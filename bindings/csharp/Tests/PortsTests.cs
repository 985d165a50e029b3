using System.Globalization;
using static RnnC.ElementType;

internal static class PortsTests
{
    public static void DescribesItsPorts()
    {
        Model model = RunningTotal().AddInput("clé\n", S64).AddInput("flag", Bool, []);
        Equal(@"x F32 [-1]; total F32 [2]; clé\x0a S64; flag Bool []", string.Join("; ", model.Inputs));
        Check(model.Inputs[1] is { Side: PortSide.InputPort, CarriedWith: "sum" });
        Check(model.Outputs is
        [
            { Name: "sum", Side: PortSide.OutputPort, Type: F32, Shape: [2], CarriedWith: "total" },
            { Name: "y", Shape: null, CarriedWith: null },
        ]);
        Equal((2, 0), (model.NodeCount, model.Layers.Count));
        Equal("Model(graph, F32)", $"{model}");
        Equal("Session(graph)", $"{SessionOf(model)}");
    }

    public static void AChainRunsThroughItsPortsToo()
    {
        Check(Lstm().Inputs is [{ Name: "input", Shape: [-1, -1, 2] }]);
        using Session session = SessionOf(Lstm());
        session.BindInput("input", Tensor.Wrap(Cpu, Wave(8), [4, 1, 2]));
        session.Run();
        Same(SessionOf(Lstm()).Execute(4, 1, Wave(8)), session.CopyOutput("output").ToArray());
    }

    public static void AnOnnxFileHasItsOwnPorts()
    {
        var model = Model.Load("tests/models/foreign/graph.onnx");
        Check(model.Inputs is [{ Name: "x", Type: F32, Shape: [-1, -1, 3] }] && model.NodeCount == 18);
        string output = model.Outputs.Single().Name;
        using Session session = SessionOf(model);
        float[] expected = session.Execute(4, 2, Wave(24));
        session.BindInput("x", Tensor.Wrap(Cpu, Wave(24), [2, 4, 3]));
        session.Run();
        Same(expected, session.CopyOutput(output).ToArray(), Tolerance);
    }

    public static void CarriesAStateOverNewMemoryWithoutAllocating()
    {
        using Session session = SessionOf(RunningTotal());
        float[] frames = [1, 2, 100, 200, 10, 20], y = [0, 0];
        using Tensor x = Tensor.Wrap(Cpu, new float[2], [2]), state = new(Cpu, F32, [2]);
        session.BindInput("x", x);
        session.BindOutput("y", Tensor.Wrap(Cpu, y, [2]));
        session.Prepare();
        Same([0, 0], session.CopyOutput("y").ToArray());
        long before = 0;
        for (int frame = 0; frame < 3; frame++)
        {
            if (frame == 1) before = GC.GetAllocatedBytesForCurrentThread();
            x.SetData(frames.AsMemory(2 * frame, 2));
            session.Run(CallFlags.Continue | CallFlags.AsModel);
        }
        Equal(before, GC.GetAllocatedBytesForCurrentThread());
        Same([-111, -222], y);
        session.GetCarried("total", state);
        Same([111, 222], state.ToArray());
        session.Run();
        Same([-10, -20], y);

        session.SetCarried("total", state);
        session.BindOutput("y", null);
        session.Run(CallFlags.Continue);
        Same([-121, -242], session.CopyOutput("y").ToArray());
        Same([-10, -20], y);
    }

    public static void TakesIntegersTruthValuesAndAnyRank()
    {
        const long Large = (1L << 53) + 1;
        using var limit = new Tensor(Cpu, S64, []);
        limit.CopyElementsFrom<long>([Large]);
        using Session session = SessionOf(Model.CreateGraph().AddInput("n", S64).AddConstant("limit", limit)
            .AddNode("Less", ["n", "limit"], ["less"]).AddOutput("less", Bool)
            .AddNode("Add", ["n", "limit"], ["sum"]).AddOutput("sum", S64));
        using Tensor n = Tensor.Wrap<long>(Cpu, S64, new long[2], [1, 1, 1, 1, 1, 1, 1, 2]);
        n.SetData<long>(new[] { Large - 1, Large });
        session.BindInput("n", n);
        session.Run();
        Check(session.CopyOutput("less").Shape.SequenceEqual(n.Shape));
        Check(session.CopyOutput("less").ToArray<bool>() is [true, false]);
        Check(session.CopyOutput("sum").ToArray<long>() is [2 * Large - 1, 2 * Large]);
        session.BindInput("n", limit);
        session.Run();
        Equal("Tensor(Bool [])", $"{session.CopyOutput("less")}");
        Refused(Status.LimitExceeded, "rank", () => new Tensor(Cpu, F32, new long[9]).Dispose());
    }

    public static void CopiesElementsUnchangedOrNotAtAll()
    {
        using var codes = new Tensor(Cpu, U8, []);
        codes.SetQuantization(2, 10);
        codes.CopyFrom([3]);
        Check(codes.ToArray<byte>() is [16]);
        Throws<ArgumentException>("is U8, not SByte", () => codes.ToArray<sbyte>());
        Throws<ArgumentException>("2 values", () => codes.CopyElementsFrom<byte>([1, 2]));
    }

    public static void GivesNodesTheirAttributesInAnyCulture()
    {
        CultureInfo usual = CultureInfo.CurrentCulture, other = (CultureInfo)usual.Clone();
        other.NumberFormat.NumberDecimalSeparator = ",";
        CultureInfo.CurrentCulture = other;
        using Session session = SessionOf(Model.CreateGraph().AddInput("x", F32, [1, 2]).AddOutput("y", F32)
            .AddConstant("top", Tensor.Wrap(Cpu, new float[] { 12 }, []))
            .AddNode("Transpose", ["x"], ["t"], ("perm", new[] { 1, 0 }))
            .AddNode("Einsum", ["t", "x"], ["e"], ("equation", "ij,jk->ik"))
            .AddNode("Gemm", ["x", "e"], ["g"], ("alpha", 0.5), ("transB", true))
            .AddNode("Clip", ["g", "", "top"], ["y"]));
        CultureInfo.CurrentCulture = usual;
        session.BindInput("x", Tensor.Wrap(Cpu, new float[] { 1, 3 }, [1, 2]));
        session.Run();
        Same([5, 12], session.CopyOutput("y").ToArray());
    }

    public static void RefusesWhatDoesNotFit()
    {
        Model model = RunningTotal();
        Refused(Status.Unsupported, "Nonsense", () => model.AddNode("Nonsense", ["x"], ["z"]));
        Throws<ArgumentException>("holds one of", () => model.AddNode("Add", ["x,x"], ["z"]));
        Throws<ArgumentException>("An attribute is", () => model.AddNode("Elu", ["x"], ["z"], ("alpha", F32)));
        Equal(2, model.NodeCount);

        using Session session = SessionOf(model);
        Tensor wrapped = Tensor.Wrap(Cpu, Wave(2), [2]);
        Refused(Status.InvalidState, "not bound", () => session.Run());
        Refused(Status.InvalidArgument, "absent", () => session.BindInput("absent", wrapped));
        Refused(Status.InvalidArgument, "flags", () => session.Run(CallFlags.StepsFirst));
        Refused(Status.Unsupported, "no chain", () => session.Execute(1, 1, Wave(2)));
        Refused(Status.InvalidArgument, "count is 1", () => wrapped.SetData(Wave(1)));
        Refused(Status.InvalidState, "of its own", () => new Tensor(Cpu, F32, []).SetData(Wave(1)));
        Throws<ArgumentException>("not Int32", () => wrapped.SetData<int>(new int[2]));
        Same(Wave(2), wrapped.ToArray());
        wrapped.Dispose();
        Throws<ObjectDisposedException>("Tensor", () => session.BindInput("x", wrapped));
    }
}
