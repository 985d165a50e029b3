internal static class SessionTests
{
    public static void FollowsTheEquations()
    {
        Model model = new Model(1).AddRecurrent(Cell.Vanilla, 1);
        model.Weights(0, 0, Role.InputWeights, Convention.PyTorch).Set([0.5f]);
        model.Weights(0, 0, Role.HiddenWeights, Convention.PyTorch).Set([-2]);
        float first = MathF.Tanh(0.5f);
        Same([first, MathF.Tanh(1.5f - 2 * first)], SessionOf(model).Execute(2, 1, [1, 3]), Tolerance);
    }

    public static void FollowsTheModelsFlags()
    {
        const CallFlags Choice = CallFlags.BatchFirst | CallFlags.LastStep;
        Model model = Lstm();
        float[] wanted = SessionOf(Lstm()).Execute(3, 2, Wave(12), Choice);
        model.CallFlags = Choice;
        Equal(Choice, model.CallFlags);
        Equal(Choice, new Plan(model).CallFlags);
        using Session session = SessionOf(model);
        Same(wanted, session.Execute(3, 2, Wave(12)));
        Same(wanted, session.Execute(3, 2, Wave(12), CallFlags.FinalState));
        using Session plain = SessionOf(Lstm());
        Same(plain.Execute(3, 2, Wave(12), CallFlags.LastStep),
            session.Execute(3, 2, Wave(12), CallFlags.StepsFirst));
        Same(plain.Execute(3, 2, Wave(12), CallFlags.BatchFirst),
            session.Execute(3, 2, Wave(12), CallFlags.EveryStep));
        Refused(Status.InvalidArgument, "flags",
            () => session.Execute(3, 2, Wave(12), CallFlags.StepsFirst | CallFlags.BatchFirst));
    }

    public static void NormalizesEachStep()
    {
        Model model = new Model(2).AddNormalization(3);
        model.Weights(0, 0, Role.NormalizationWeights, Convention.Keras).Set([2, 4]);
        model.Weights(0, 0, Role.NormalizationBias, Convention.Keras).Set([0, 1]);
        Equal(LayerKind.Normalization, model.Layers[0].Kind);
        Same([-1, 3], SessionOf(model).Execute(1, 1, [5, 7]));
    }

    public static void StreamsWithoutAllocating()
    {
        const int Steps = 100;
        using Session session = SessionOf(Lstm());
        float[] input = Wave(2 * Steps), whole = session.Execute(Steps, 1, input);
        var output = new float[3 * Steps];
        Span<float> state = stackalloc float[3];
        session.Reset();
        long before = 0;
        for (int step = 0; step < Steps; step++)
        {
            if (step == 1) before = GC.GetAllocatedBytesForCurrentThread();
            session.SetLengths([1]);
            session.Execute(1, 1, input.AsSpan(2 * step, 2), output.AsSpan(3 * step, 3),
                CallFlags.Continue | CallFlags.UseLengths);
            session.GetState(0, State.Hidden, state);
        }
        Equal(before, GC.GetAllocatedBytesForCurrentThread());
        Same(whole, output);
        Same(whole.AsSpan(^3), state);
    }

    public static void StreamsTokensAndTensorsWithoutAllocating()
    {
        using Session session = SessionOf(
            new Model(1).AddEmbedding(5, 2).AddRecurrent(Cell.Gru, 1).InitializeWeights(2));
        int[] token = [3];
        float[] last = [0], whole = session.ExecuteTokens(6, 1, [3, 3, 3, 3, 3, 3]);
        using Tensor input = Tensor.Wrap<int>(Cpu, ElementType.S32, token, [1, 1]);
        using Tensor output = Tensor.Wrap(Cpu, last, [1, 1, 1]);
        session.Reset();
        long before = 0;
        for (int round = 0; round < 3; round++)
        {
            if (round == 1) before = GC.GetAllocatedBytesForCurrentThread();
            session.ExecuteTokens(1, 1, token, last, CallFlags.Continue);
            session.Execute(input, output, CallFlags.Continue);
        }
        Equal(before, GC.GetAllocatedBytesForCurrentThread());
        Equal(whole[5], last[0]);
    }

    public static void TakesTokens()
    {
        using Session session = SessionOf(
            new Model(1).AddEmbedding(5, 2).AddRecurrent(Cell.Gru, 1).InitializeWeights(2));
        int[] tokens = [4, 1, 3];
        using var output = new Tensor(Cpu, ElementType.F32, [3, 1, 1]);
        session.Execute(Tensor.Wrap<int>(Cpu, ElementType.S32, tokens, [3, 1]), output);
        Same(session.ExecuteTokens(3, 1, tokens), output.ToArray());
        Refused(Status.InvalidArgument, "77", () => session.ExecuteTokens(1, 1, [77]));
    }

    public static void StopsEachRowAtItsLength()
    {
        using Session session = SessionOf(Lstm());
        float[] alone = session.Execute(1, 1, Wave(2));
        session.SetLengths([1, 0]);
        Same([.. alone, 0, 0, 0], session.Execute(3, 2, Wave(12),
            CallFlags.UseLengths | CallFlags.BatchFirst | CallFlags.LastStep), Tolerance);
        Same([], session.Execute(0, 1, []));
    }

    public static void MovesStates()
    {
        using Session session = SessionOf(Lstm());
        session.Reserve(1, 2);
        session.SetState(0, State.Cell, [1, 2, 3, 4, 5, 6]);
        Equal(2, session.Batch);
        session.SetRowState(0, State.Cell, 0, session.GetRowState(0, State.Cell, 1));
        session.ResetRow(1);
        var halves = new Half[6];
        using Tensor state = Tensor.Wrap<Half>(Cpu, ElementType.F16, halves, [1, 2, 3]);
        session.GetState(0, State.Cell, state);
        Same([4, 5, 6, 0, 0, 0], Array.ConvertAll(halves, half => (float)half));
        session.SetState(0, State.Hidden, state);
        Same(state.ToArray(), session.GetState(0, State.Hidden));
        Refused(Status.InvalidState, "CONTINUE", () => session.Execute(1, 2, Wave(4)));
        Refused(Status.InvalidArgument, "layer is 7", () => session.GetState(7, State.Cell));
    }

    public static void RefusesWrongSpansAndLeavesThemAlone()
    {
        using Session session = SessionOf(Lstm());
        float[] output = [7, 7, 7];
        Refused(Status.InvalidArgument, "input_count is 3; expected 2",
            () => session.Execute(1, 1, Wave(3), output));
        Refused(Status.InvalidArgument, "overlap",
            () => session.Execute(1, 1, output.AsSpan(1), output));
        Same([7, 7, 7], output);
        Refused(Status.InvalidArgument, "input_count is 3",
            () => session.Execute(100_000, 100_000, Wave(3)));
        Refused(Status.InvalidArgument, "steps is -1", () => session.Execute(-1, 1, Wave(2)));
        Throws<ArgumentException>("too many",
            () => session.Execute(0, int.MaxValue, [], CallFlags.LastStep));
        Throws<ArgumentNullException>("plan", () => _ = new Session(null!));
    }

    public static unsafe void WrapsStridedMemoryAndCodes()
    {
        byte[] memory = [10, 12, 14, 16, 18, 20];
        using Tensor codes = Tensor.Wrap<byte>(Cpu, ElementType.U8, memory, [2, 3], [1, 2]);
        codes.SetQuantization(2, 10);
        Equal(new(ElementType.U8, 2, 10), codes.Quantization);
        Check(codes is { Shape: [2, 3], Strides: [1, 2] });
        Same([0, 2, 4, 1, 3, 5], codes.ToArray());
        codes.CopyFrom([5, 0, 0, 0, 0, 0]);
        Equal(20, memory[0]);
        fixed (byte* first = memory) Equal((nint)first, codes.Address);
        Throws<ArgumentException>("1 strides for 2 axes", () => Tensor.Wrap(Cpu, Wave(6), [2, 3], [1]));
        Throws<ArgumentException>("Double",
            () => Tensor.Wrap<double>(Cpu, ElementType.F32, new double[6], [6]));
        Refused(Status.InvalidArgument, "count is 1",
            () => Tensor.Wrap<byte>(Cpu, ElementType.F32, memory, [2]));
        Throws<ArgumentException>("expected 6", () => codes.CopyFrom(Wave(7)));
    }
}
