internal static class TrainingTests
{
    private static readonly Options Training = new() { Training = true };

    public static void GivesTheGradientsOfALine()
    {
        using var line = new Model(1).AddDense(1);
        line.Weights(0, 0, Role.InputWeights, Convention.PyTorch).Set([3]);
        using var plan = new Plan(line, Training);
        using var session = new Session(plan);
        float[] output = session.Execute(1, 1, [2]), gradient = [0];
        Equal(25, session.MeanSquaredError(output, [1], output));
        session.Backward(output, gradient);
        Same([30], gradient);
        session.Backward(output, flags: CallFlags.Accumulate);
        session.GetGradient(0, 0, Role.InputWeights, Convention.PyTorch, gradient);
        Same([40], gradient);

        session.SetFlatGradient([4]);
        using var optimizer = new Optimizer(plan, OptimizerKind.Sgd) { LearningRate = 0.25 };
        optimizer.Step(session);
        Equal(4, optimizer.GradientNorm);
        Same([2], session.Execute(1, 1, [1]));
        plan.SetWeights(line);
        Same([3], session.Execute(1, 1, [1]));
    }

    // With zero weights the gate is 1/2 and the candidate 0, so a step halves the state.
    public static void AnMguRunsAndTrains()
    {
        using var model = new Model(1).AddRecurrent(Cell.Mgu, 1);
        model.Weights(0, 0, Role.InputWeights, Convention.PyTorch).Set([0, 0]);
        model.Weights(0, 0, Role.HiddenWeights, Convention.PyTorch).Set([0, 0]);
        using var plan = new Plan(model, Training);
        using var session = new Session(plan);
        session.SetState(0, State.Hidden, [4]);
        Same([2], session.Execute(1, 1, [1], CallFlags.Continue));
        session.Backward([1]);
        Same([-1, 0.5f, -4, 1], session.GetFlatGradient());
    }

    public static void LearnsLabelsAndResumes()
    {
        using var model = Lstm();
        using var plan = new Plan(model, Training with { Recompute = true });
        using var session = new Session(plan);
        using var optimizer = new Optimizer(plan, OptimizerKind.AdamW) { LearningRate = 0.05 };
        int[] labels = [0, 2, 1, 1];
        var gradient = new float[12];
        double first = session.CrossEntropy(session.Execute(4, 1, Wave(8)), labels);
        for (int step = 0; step < 100; step++)
        {
            session.CrossEntropy(session.Execute(4, 1, Wave(8)), labels, gradient);
            session.Backward(gradient);
            optimizer.Step(session);
        }
        float[] output = session.Execute(4, 1, Wave(8), CallFlags.NoRecord);
        Check(session.CrossEntropy(output, labels) < first / 2);
        plan.GetWeights(model);
        Same(output, SessionOf(model).Execute(4, 1, Wave(8)), Tolerance);

        Equal(2 * plan.ParameterCount, optimizer.MomentCount);
        var moments = new float[optimizer.MomentCount];
        using var resumed = new Optimizer(plan, OptimizerKind.AdamW) { StepCount = optimizer.StepCount };
        resumed.SetMoments([.. Wave(moments.Length).Select(Math.Abs)]);
        resumed.GetMoments(moments);
        Same([.. Wave(moments.Length).Select(Math.Abs)], moments);
        Equal(100, resumed.StepCount);
    }

    public static void KeepsEachSettingApart()
    {
        using var adam = new Optimizer(new Plan(Lstm(), Training), OptimizerKind.AdamW)
        {
            WeightDecay = 0.125,
            MaxGradientNorm = 2,
            Beta1 = 0.25,
            Beta2 = 0.5,
            Epsilon = 0.75,
        };
        Equal((0.001, 0.125, 2, 0.25, 0.5, 0.75), (adam.LearningRate, adam.WeightDecay,
            adam.MaxGradientNorm, adam.Beta1, adam.Beta2, adam.Epsilon));
        Refused(Status.InvalidArgument, "momentum", () => adam.Momentum = 0.5);
    }

    public static void DifferentiatesRecordsInEveryForm()
    {
        using var plan = new Plan(Lstm(), Training);
        using Session session = new(plan), other = new(plan);
        session.Execute(2, 1, Wave(4));
        float[] expected = new float[4], own = new float[4], span = new float[4], tensor = new float[4];
        session.Backward(Wave(6), expected);
        using Tensor outputGradient = Tensor.Wrap(Cpu, Wave(6), [2, 1, 3]);
        session.Backward(outputGradient, Tensor.Wrap(Cpu, own, [2, 1, 2]));

        using Record record = session.TakeRecord();
        Check(record is { Steps: 2, Batch: 1, Bytes: > 0 } && session.RecordBytes == 0);
        other.Backward(record, Wave(6), span);
        other.Backward(record, outputGradient, Tensor.Wrap(Cpu, tensor, [2, 1, 2]));
        Same([.. expected, .. expected, .. expected], [.. own, .. span, .. tensor]);
        other.Backward(record, outputGradient);
        using var matrix = new Tensor(Cpu, ElementType.F32, [12, 2]);
        other.GetGradient(0, 0, Role.InputWeights, Convention.PyTorch, matrix);
        Same(session.GetFlatGradient().AsSpan(0, 24), matrix.ToArray());
    }

    // y = tanh(x w + b), with b frozen. For the x of 1, 2 the product is zero.
    private static Model TanhGraph() => Model.CreateGraph().AddInput("x", ElementType.F32, [-1, 2])
        .AddConstant("w", new Tensor(Cpu, ElementType.F32, [2, 2]))
        .AddConstant("b", Tensor.Wrap(Cpu, new[] { 0.5f, -1 }, [2]))
        .AddNode("MatMul", ["x", "w"], ["product"]).AddNode("Add", ["product", "b"], ["sum"])
        .AddNode("Tanh", ["sum"], ["y"]).AddOutput("y", ElementType.F32)
        .SetWeights("w", Tensor.Wrap(Cpu, new[] { 0.5f, 1, -0.25f, -0.5f }, [2, 2])).Freeze("b");

    public static void GivesAGraphsGradientsByName()
    {
        using var session = new Session(new Plan(TanhGraph(), Training));
        float[] x = [1, 2], ofX = new float[2], ofW = new float[4];
        session.BindInput("x", Tensor.Wrap(Cpu, x, [1, 2]));
        session.BindGradient(PortSide.OutputPort, "y", Tensor.Wrap(Cpu, new[] { 1f, 1 }, [1, 2]));
        session.BindGradient(PortSide.InputPort, "x", Tensor.Wrap(Cpu, ofX, [1, 2]));
        session.BindGradient(PortSide.WeightPort, "w", Tensor.Wrap(Cpu, ofW, [2, 2]));
        Collect(); // finalizes the tensors, whose memory must stay pinned
        Collect();
        session.Run();
        x[0] = 7;
        session.Run(CallFlags.NoRecord);
        session.RunBackward();
        float p = MathF.Pow(MathF.Cosh(0.5f), -2), q = MathF.Pow(MathF.Cosh(1), -2);
        Same([p / 2 + q, -p / 4 - q / 2], ofX, Tolerance);
        Same([p, q, 2 * p, 2 * q], ofW, Tolerance);

        using Record record = session.TakeRecord();
        session.RunBackward(record, CallFlags.Accumulate);
        Same([2 * p, 2 * q, 4 * p, 4 * q], ofW, Tolerance);
        session.BindGradient(PortSide.OutputPort, "y", null);
        Refused(Status.InvalidState, "no output has a gradient", () => session.RunBackward(record));
    }

    public static void TrainsAGraphButNotItsFrozenWeights()
    {
        using Model graph = TanhGraph();
        Check(graph.NamedWeights is
            [{ Name: "w", Shape: [2, 2], IsFrozen: false }, { Name: "b", Shape: [2], IsFrozen: true }]);
        using var plan = new Plan(graph, Training);
        using var session = new Session(plan);
        using var optimizer = new Optimizer(plan, OptimizerKind.Sgd) { LearningRate = 0.1 };
        float[] y = new float[2], b = new float[2];
        using Tensor output = Tensor.Wrap(Cpu, y, [1, 2]);
        session.BindInput("x", Tensor.Wrap(Cpu, new[] { 1f, 2 }, [1, 2]));
        session.BindOutput("y", output);
        session.BindGradient(PortSide.OutputPort, "y", output);
        var losses = new double[30];
        for (int step = 0; step < losses.Length; step++)
        {
            session.Run();
            losses[step] = session.MeanSquaredError(y, [0, 0], y);
            session.RunBackward();
            optimizer.Step(session);
        }
        Check(losses[^1] < losses[0] / 100);
        plan.GetWeights(graph);
        graph.GetWeights("b", Tensor.Wrap(Cpu, b, [2]));
        Same([0.5f, -1], b);
    }

    public static void AResidualGoesRoundAMambaBlock()
    {
        using var model = new Model(2).AddRecurrent(Cell.Mamba, 2);
        model.SetLayerOption(0, Model.AllDirections, LayerOption.StateSize, 5);
        float[] block = new Session(new Plan(model.InitializeWeights(1))).Execute(2, 1, Wave(4));
        Check(model.AddResidual(1).Layers[1] is { Kind: LayerKind.Residual, Span: 1 });
        using var session = new Session(new Plan(model, Training));
        Same([.. block.Zip(Wave(4), (y, x) => y + x)], session.Execute(2, 1, Wave(4)), Tolerance);
        // Four channels each keep three inputs, and a state of five.
        Equal((12, 20), (session.GetState(0, State.Hidden).Length, session.GetState(0, State.Cell).Length));
        session.Backward(Wave(4));
        Equal(12, session.GetState(0, State.InitialHiddenGradient).Length);
    }

    public static void TakesAttentionAndDropout()
    {
        using var model = new Model(1).AddRecurrent(Cell.Augru, 8).AddRecurrent(Cell.Gru, 1);
        using var session = new Session(new Plan(model.InitializeWeights(3), Training));
        session.SetAttention([0.5f, 0.25f]);
        float[] whole = session.Execute(2, 1, Wave(2)), gradient = [0, 0];
        session.Backward(Wave(2));
        session.GetAttentionGradient(gradient);
        Check(gradient[1] != 0);
        session.SetDropout(0.5, seed: 1);
        Check(whole[1] != session.Execute(2, 1, Wave(2))[1]);
    }
}
