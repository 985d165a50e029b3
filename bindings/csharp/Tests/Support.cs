using System.Runtime.CompilerServices;

internal static class Support
{
    public const float Tolerance = 2e-5f;

    public static readonly Engine Cpu = new();

    /// <summary>2 inputs, 3 outputs, 84 weights.</summary>
    public static Model Lstm() => new Model(2).AddRecurrent(Cell.Lstm, 3).InitializeWeights(1);

    /// <summary>Adds x to a carried total of two numbers, and gives y, the negative of that.</summary>
    public static Model RunningTotal() => Model.CreateGraph()
        .AddInput("x", ElementType.F32, [-1]).AddInput("total", ElementType.F32, [2])
        .AddNode("Add", ["x", "total"], ["sum"]).AddNode("Neg", ["sum"], ["y"])
        .AddOutput("sum", ElementType.F32, [2]).AddOutput("y", ElementType.F32).Carry("sum", "total");

    public static Session SessionOf(Model model)
    {
        using (model)
        using (var plan = new Plan(model, new Options { Threads = 1 }))
            return new Session(plan);
    }

    public static float[] Wave(int count) => [.. Enumerable.Range(1, count).Select(at => MathF.Sin(at))];

    public static void Collect()
    {
        GC.Collect(GC.MaxGeneration, GCCollectionMode.Forced, blocking: true, compacting: true);
        GC.WaitForPendingFinalizers();
    }

    public static void Check(bool holds, [CallerArgumentExpression(nameof(holds))] string claim = "")
    {
        if (!holds) throw new InvalidOperationException($"not true: {claim}");
    }

    public static void Equal<T>(T expected, T found) =>
        Check(EqualityComparer<T>.Default.Equals(expected, found), $"{found} is {expected}");

    public static void Same(ReadOnlySpan<float> expected, ReadOnlySpan<float> found, float within = 0)
    {
        Equal(expected.Length, found.Length);
        for (int at = 0; at < found.Length; at++)
        {
            if (!(Math.Abs(expected[at] - found[at]) <= within))
                Check(false, $"element {at}, {found[at]}, is {expected[at]}");
        }
    }

    public static T Throws<T>(string words, Action call) where T : Exception
    {
        try
        {
            call();
        }
        catch (T error)
        {
            Check(error.Message.Contains(words, StringComparison.Ordinal), $"{error.Message} has {words}");
            return error;
        }
        throw new InvalidOperationException($"no {typeof(T)} was thrown");
    }

    public static void Refused(Status status, string words, Action call) =>
        Equal(status, Throws<RnnException>(words, call).Status);
}
