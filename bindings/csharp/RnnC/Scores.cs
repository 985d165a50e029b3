namespace RnnC;

/// <summary>A view of any model's output, for <see cref="Ctc"/> and <see cref="Crf"/>.</summary>
/// <param name="steps">Those of the longest row.</param>
/// <param name="batch">The number of rows.</param>
/// <param name="classes">The number of scores in a step.</param>
/// <param name="values">They are [steps, batch, classes], and are never copied.</param>
/// <param name="flags"><see cref="CallFlags.BatchFirst"/> and <see cref="CallFlags.Probabilities"/>.</param>
public readonly ref struct Scores(
    int steps, int batch, int classes, ReadOnlySpan<float> values, CallFlags flags = CallFlags.None)
{
    internal readonly int Steps = steps, Batch = batch, Classes = classes;
    internal readonly ReadOnlySpan<float> Values = values;
    internal readonly CallFlags Flags = flags;

    /// <summary>Each row's number of steps; empty if every row has all.</summary>
    public ReadOnlySpan<int> Lengths { get; init; }

    // Empty where the sizes are wrong, so that the library names the fault before memory ends.
    internal int[] NewOneForEachStep()
    {
        long count = (long)Steps * Batch;
        return count >= 0 && count <= Values.Length ? new int[count] : [];
    }
}
