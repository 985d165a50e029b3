internal static class ModelTests
{
    public static void NamesItsVersionAndConstants()
    {
        Equal(typeof(Library).Assembly.GetName().Version!.ToString(3), Library.Version.ToString());
        Equal("log_softmax", Library.ShortName(Activation.LogSoftmax));
        Equal(null, Library.ShortName(CallFlags.Continue));
        Equal((1, EngineKind.Cpu), (Engine.Count(EngineKind.Cpu), Cpu.Kind));
        Check(Cpu.Threads >= 1 && Cpu.DefaultIsa <= Cpu.MaxIsa && Cpu.Description.Length > 0);
    }

    public static void DescribesItsLayers()
    {
        using var model = new Model(1).AddEmbedding(9, 4)
            .AddRecurrent(Cell.Lstm, 5, Direction.BidirectionalConcat, projectionSize: 3)
            .AddDense(2).AddActivation(Activation.Softmax).InitializeWeights(1);
        using var plan = new Plan(model, new Options { Threads = 1, MaxIsa = Isa.Portable });
        Layer layer = model.Layers[1];
        Equal((Cell.Lstm, Direction.BidirectionalConcat), (layer.Cell, layer.Direction));
        Equal((4, 6, 2, 5, 3, 3, 5), (layer.InputSize, layer.OutputSize, layer.DirectionCount,
            layer.HiddenSize, layer.ProjectionSize, layer.HiddenStateSize, layer.CellStateSize));
        Check(plan.Layers[2] is { Kind: LayerKind.Dense, Cell: null, Precision: Precision.F32 });
        Equal((1, 2, 9, false, false), (model.InputSize, model.OutputSize, model.VocabularySize,
            model.IsForwardOnly, model.UsesAttention));
        Equal((1, 2, 9, false, false, 1, Isa.Portable), (plan.InputSize, plan.OutputSize,
            plan.VocabularySize, plan.IsForwardOnly, plan.IsTraining, plan.Threads, plan.Isa));
        Equal(4 * plan.ParameterCount, model.WeightBytes);
        Check(plan.Bytes > 0 && plan.Description.Contains("lstm", StringComparison.Ordinal));
    }

    public static void KeepsOptions()
    {
        using var model = Lstm();
        model.SetLayerOption(0, Model.AllDirections, LayerOption.Clip, 2.5);
        model.SetActivation(0, 0, LayerOption.GateActivation, Activation.HardSigmoid);
        Equal(2.5, model.GetLayerOption(0, 0, LayerOption.Clip));
        Equal(Activation.HardSigmoid, model.GetActivation(0, 0, LayerOption.GateActivation));
        Throws<ArgumentException>("Clip is not an activation",
            () => model.SetActivation(0, 0, LayerOption.Clip, Activation.Tanh));
        Refused(Status.InvalidArgument, "cell is 0", () => model.AddRecurrent(default, 1));
    }

    public static void ConvertsWeightsBetweenConventions()
    {
        using var model = new Model(3).AddDense(2);
        Weights rows = model.Weights(0, 0, Role.InputWeights, Convention.PyTorch);
        Weights columns = model.Weights(0, 0, Role.InputWeights, Convention.Keras);
        Check(!rows.IsSet);
        rows.Set([1, 2, 3, 4, 5, 6]);
        Check(rows.IsSet);
        Same([1, 4, 2, 5, 3, 6], columns.Get());
        var memory = new float[6];
        columns.Get(Tensor.Wrap(Cpu, memory, [3, 2]));
        Same(columns.Get(), memory);
        rows.Set(Tensor.Wrap(Cpu, Wave(6), [2, 3]));
        Same(Wave(6), rows.Get());
    }

    public static void SavesAndLoadsWithAnyText()
    {
        DirectoryInfo folder = Directory.CreateTempSubdirectory();
        string path = Path.Join(folder.FullName, "modèle.safetensors");
        Model model = Lstm();
        model.SetMetadata("clé", "\U0001F600");
        model.SetMetadata("gone", "soon");
        model.SetMetadata("gone", null);
        model.Save(path);
        Throws<ArgumentException>("NUL", () => model.SetMetadata("key", "a\0b"));
        Throws<ArgumentException>("surrogate", () => model.SetMetadata("\uD83D", ""));
        float[] expected = SessionOf(model).Execute(2, 1, Wave(4));
        foreach (Model loaded in new[] { Model.Load(path), Model.Load(File.ReadAllBytes(path)) })
        {
            Equal(new("clé", "\U0001F600"), loaded.Metadata.Single());
            Same(expected, SessionOf(loaded).Execute(2, 1, Wave(4)));
        }
        Equal((path, 0), (Model.Load(path).Sources.Single(), Lstm().Sources.Count));
        folder.Delete(recursive: true);
        Refused(Status.IOError, "modèle", () => Model.Load(path));
        Refused(Status.BadFile, "empty", () => Model.Load([]));
    }

    public static void RunsInANarrowPrecision()
    {
        float[] exact = SessionOf(Lstm()).Execute(4, 1, Wave(8));
        using var model = Lstm();
        using var plan = new Plan(model, new() { Precision = Precision.BF16, ForcePrecision = true });
        Equal(Precision.BF16, plan.Precision);
        float[] narrow = new Session(plan).Execute(4, 1, Wave(8));
        Same(exact, narrow, within: 1f / 256);
        Check(!exact.SequenceEqual(narrow));
        model.Precision = Precision.Int8;
        Equal(Precision.Int8, model.Precision);
    }

    public static void CalibratesOnASampleInItsOwnLayout()
    {
        using var model = Lstm();
        // The cell then counts the steps.
        model.SetActivation(0, 0, LayerOption.OutputActivation, Activation.Identity);
        model.Weights(0, 0, Role.InputBias, Convention.PyTorch).Set([.. Enumerable.Repeat(9f, 12)]);
        model.Calibrate(ElementType.S8, Tensor.Wrap(Cpu, Wave(8), [4, 1, 2]));
        Quantization expected = model.DataQuantization;
        model.CallFlags = CallFlags.BatchFirst;
        model.Calibrate(ElementType.S8, Tensor.Wrap(Cpu, Wave(8), [1, 4, 2]));
        Equal(expected, model.DataQuantization);
    }

    public static void FollowsItsFlagsWithOrWithoutAsModel()
    {
        Model model = Lstm();
        model.CallFlags = CallFlags.LastStep;
        using Session session = SessionOf(model);
        Same(session.Execute(2, 1, Wave(4)), session.Execute(2, 1, Wave(4), CallFlags.AsModel));
        Equal(6, session.Execute(2, 1, Wave(4), CallFlags.AsModel | CallFlags.EveryStep).Length);
    }

    public static void PrintsSizesAndSettings()
    {
        Model model = Lstm().AddDense(1).InitializeWeights(1);
        model.CallFlags = CallFlags.BatchFirst;
        using var plan = new Plan(model, new() { Training = true });
        using var session = new Session(plan);
        session.Execute(2, 1, Wave(4));
        const string layers = "[Lstm 2 -> 3, Dense 3 -> 1]";
        Equal($"Model({layers}, F32, BatchFirst)", $"{model}");
        Equal($"Plan({layers}, F32, BatchFirst, training)", $"{plan}");
        Equal($"Session({layers})", $"{session}");
        Equal("Record(steps=2, batch=1)", $"{session.TakeRecord()}");
        Equal("Optimizer(Sgd)", $"{new Optimizer(plan, OptimizerKind.Sgd)}");
        Equal("Tensor(F32 [2, 3])", $"{Tensor.Wrap(Cpu, Wave(6), [2, 3])}");
        model.Dispose();
        Equal("Model(disposed)", $"{model}");
    }

    public static void KeepsStaticScales()
    {
        using var model = Lstm();
        model.DataQuantization = new(ElementType.U8, 64, 128);
        Equal(new(ElementType.U8, 64, 128), model.DataQuantization);
        Weights weights = model.Weights(0, 0, Role.InputWeights, Convention.OneDnn);
        weights.SetScales([50]);
        var scales = new float[12];
        weights.GetScales(scales);
        Equal(50, scales[11]);
        model.Calibrate(ElementType.S8, Tensor.Wrap(Cpu, Wave(8), [4, 1, 2]));
        Equal(ElementType.S8, model.DataQuantization.Type);
    }
}
