using static RnnC.CallFlags;
using static RnnC.ElementType;

internal static class StreamsTests
{
    public static void ChunksEqualTheWholeRun()
    {
        Same([1, 12, 123, 234, 345, 456], Run(SessionOf(Filter()), [1, 2, 3, 4, 5, 6], [1, 1, 6]));

        using Session session = SessionOf(Streaming(Filter()));
        float[] block = [1, 2];
        session.Execute(2, 1, block, block, Continue);
        Same([1, 12], block);
        Same([123, 234, 345], Run(session, [3, 4, 5], [1, 1, 3], Continue));
        using var tensor = Tensor.Wrap(Cpu, new float[] { 6 }, [1, 1, 1]);
        session.Execute(tensor, tensor, Continue);
        Same([456], tensor.ToArray());
        Equal(new StreamOutput(2, 0, 1, 0), session.GetStreamOutput("y"));
        Equal("Session(graph)", $"{session}");
    }

    public static void PortsShowTheirAxes()
    {
        Check(Filter().Inputs is [{ StepAxis: null, RowAxis: null }]);
        Check(Streaming(Filter()).Inputs is [{ StepAxis: 2, RowAxis: 0 }]);
    }

    public static void StridesChangeTheSizeOfTheOutput()
    {
        var plan = new Plan(Streaming(Filter(before: 1, stride: 2)));
        Equal((2, 1), (plan.StepMultiple, plan.OutputSteps));
        using var session = new Session(plan);
        plan.Dispose();
        Same([12, 234, 456], session.Execute(6, 1, [1, 2, 3, 4, 5, 6]));
        Equal(2, session.StepMultiple);
        Refused(Status.InvalidArgument, "multiple", () => session.Execute(3, 1, [1, 2, 3]));
    }

    public static void IntegersGiveOneStepForTheCall()
    {
        using Session session = SessionOf(Streaming(Model.CreateGraph().AddInput("x", S64, [-1, 1, -1])
            .AddNode("Constant", [], ["last"], ("value_int", -1))
            .AddNode("Cast", ["x"], ["numbers"], ("to", 1))
            .AddNode("Gather", ["numbers", "last"], ["y"], ("axis", 2)).AddOutput("y", F32)));
        Same([5, 6], session.ExecuteTokens(3, 2, [1, 2, 3, 4, 5, 6]));
    }

    public static void AProfileNamesTheNodes()
    {
        using Model model = Streaming(Filter());
        using var plan = new Plan(model, new Options { Profile = true, FastActivations = true });
        using var session = new Session(plan);
        session.Execute(3, 1, [1, 2, 3]);
        Equal(true, session.TakeProfile().Contains("Conv", StringComparison.Ordinal));
    }

    public static void ADelayIsFlushed()
    {
        using Model model = Streaming(Filter(before: 1, after: 1));
        Refused(Status.Unsupported, "looks ahead", () => new Plan(model).Dispose());
        using var plan = new Plan(model, new Options { MaxDelay = 1 });
        using var session = new Session(plan);
        Same([0, 12, 123], session.Execute(3, 1, [1, 2, 3]));
        Equal((1, 1), (plan.Delay, session.Delay));
        Same([230], session.Execute(1, 1, [9], Continue | Flush));
    }

    public static void ARowMovesByItsBytes()
    {
        using Session source = SessionOf(Streaming(Filter())), target = SessionOf(Streaming(Filter()));
        source.Execute(2, 2, [7, 1, 8, 2]);
        byte[] saved = source.SaveState(1);
        target.Reset(2);
        target.RestoreState(saved, 0);
        target.SetLengths([1, 0]);
        Same([123, 0], Run(target, [3, 9], [2, 1, 1], Continue | UseLengths));

        using Session stranger = SessionOf(Streaming(Filter(before: 1, stride: 2)));
        stranger.Reset(2);
        Refused(Status.InvalidArgument, "another model", () => stranger.RestoreState(saved, 0));
        Refused(Status.BadFile, "no state", () => target.RestoreState([]));
    }

    public static void AChainRunsInPlaceAndIsSaved()
    {
        using var plan = new Plan(new Model(3).AddRecurrent(Cell.Gru, 3).InitializeWeights(1));
        using Session session = new(plan), other = new(plan);
        float[] block = Wave(6), apart = session.Execute(2, 1, block);
        session.Execute(2, 1, block, block);
        Same(apart, block);
        other.RestoreState(session.SaveState());
        Same(session.Execute(1, 1, Wave(3), Continue), other.Execute(1, 1, Wave(3), Continue));
    }

    public static void ModelsAreJoined()
    {
        using Session twice = SessionOf(Streaming(Model.CreateGraph().AddInput("x", F32, [-1, 1, -1])
            .AddModel(Filter(), "first", ["x"], ["between"])
            .AddModel(Filter(), "second", ["between"], ["y"]).AddOutput("y", F32)));
        Same([1, 20], twice.Execute(2, 1, [1, 0]));
        Same([300], twice.Execute(1, 1, [0], Continue));

        using Session each = SessionOf(Model.CreateGraph().AddInput("x", F32)
            .AddModel(Filter(), "part", ["x"], ["y"], eachStep: true).AddOutput("y", F32));
        Same([1, 12, 123, 4, 45, 456], Run(each, [1, 2, 3, 4, 5, 6], [2, 1, 1, 3]));
    }

    // By default, y[t] = 100 x[t - 2] + 10 x[t - 1] + x[t].
    private static Model Filter(int before = 2, int after = 0, int stride = 1)
    {
        using var taps = Tensor.Wrap(Cpu, new float[] { 100, 10, 1 }, [1, 1, 3]);
        return Model.CreateGraph().AddInput("x", F32, [-1, 1, -1]).AddConstant("taps", taps)
            .AddNode("Conv", ["x", "taps"], ["y"], ("pads", new[] { before, after }), ("strides", stride))
            .AddOutput("y", F32);
    }

    private static Model Streaming(Model model) => model.SetStepAxis("x", 2).SetRowAxis("x", 0);

    private static float[] Run(Session session, float[] x, long[] shape, CallFlags flags = None)
    {
        session.BindInput("x", Tensor.Wrap(Cpu, x, shape));
        session.Run(flags);
        return session.CopyOutput("y").ToArray();
    }
}
