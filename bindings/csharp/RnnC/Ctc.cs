namespace RnnC;

/// <summary>Connectionist temporal classification, for labels that are not aligned with the steps.</summary>
public static class Ctc
{
    /// <summary>Returns PyTorch's mean loss.</summary>
    /// <param name="scores">A model's output.</param>
    /// <param name="labels">They are [batch, most labels], filled up with negative numbers.</param>
    /// <param name="gradient">Gets that of the scores, unless empty. It may be the scores.</param>
    /// <param name="blank">The class that stands for no label.</param>
    /// <remarks>A row whose labels do not fit into its steps makes it infinite, with a gradient of 0.</remarks>
    public static double Loss(
        Scores scores, ReadOnlySpan<int> labels, Span<float> gradient = default, int blank = 0)
    {
        Native.rnn_ctc_loss(scores.Steps, scores.Batch, scores.Classes, scores.Values, scores.Lengths,
            blank, labels, gradient, out double loss, (int)scores.Flags);
        return loss;
    }

    /// <summary>Returns PyTorch's mean loss, with an array of labels for each row.</summary>
    public static double Loss(
        Scores scores, ReadOnlySpan<int[]> labels, Span<float> gradient = default, int blank = 0) =>
        labels.Length == scores.Batch
            ? Loss(scores, Rows.Pad(labels), gradient, blank)
            : throw new ArgumentException(
                $"There are {labels.Length} rows; expected {scores.Batch}.", nameof(labels));

    /// <summary>Returns each row's labels.</summary>
    /// <param name="scores">A model's output.</param>
    /// <param name="blank">The class that stands for no label.</param>
    /// <param name="beamWidth">That of a prefix beam search; 0 takes the likeliest path.</param>
    /// <param name="logProbabilities">Gets one for each row, unless empty, in a further pass.</param>
    public static int[][] Decode(
        Scores scores, int blank = 0, int beamWidth = 0, Span<float> logProbabilities = default)
    {
        int[] labels = scores.NewOneForEachStep();
        Native.rnn_ctc_decode(scores.Steps, scores.Batch, scores.Classes, scores.Values, scores.Lengths,
            blank, beamWidth, labels, logProbabilities, (int)scores.Flags);
        return Rows.Split(labels, scores.Batch);
    }
}
