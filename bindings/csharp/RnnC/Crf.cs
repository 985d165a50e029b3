namespace RnnC;

/// <summary>
/// A linear-chain conditional random field. Its transitions are [classes + 2, classes]: the scores from
/// each tag to the next, then those for starting, then those for ending. Minus infinity forbids one.
/// </summary>
public static class Crf
{
    /// <summary>Returns the mean over the rows of minus the log-likelihood.</summary>
    /// <param name="scores">A model's output.</param>
    /// <param name="transitions">They are [classes + 2, classes].</param>
    /// <param name="tags">One for each step, in the scores' layout.</param>
    /// <param name="gradient">Gets that of the scores, unless empty. It may be the scores.</param>
    /// <param name="transitionGradient">Gets that of the transitions, unless empty.</param>
    /// <remarks>A row whose tags are forbidden makes it infinite, and adds nothing to the gradients.</remarks>
    public static double Loss(Scores scores, ReadOnlySpan<float> transitions, ReadOnlySpan<int> tags,
        Span<float> gradient = default, Span<float> transitionGradient = default)
    {
        Native.rnn_crf_loss(scores.Steps, scores.Batch, scores.Classes, scores.Values, scores.Lengths,
            transitions, tags, gradient, transitionGradient, out double loss, (int)scores.Flags);
        return loss;
    }

    /// <summary>Returns each row's likeliest tags; none if every sequence is forbidden.</summary>
    /// <param name="scores">A model's output.</param>
    /// <param name="transitions">They are [classes + 2, classes].</param>
    /// <param name="logProbabilities">Gets one for each row, unless empty, in a further pass.</param>
    public static int[][] Decode(
        Scores scores, ReadOnlySpan<float> transitions, Span<float> logProbabilities = default)
    {
        int[] tags = scores.NewOneForEachStep();
        Native.rnn_crf_decode(scores.Steps, scores.Batch, scores.Classes, scores.Values, scores.Lengths,
            transitions, tags, logProbabilities, (int)scores.Flags);
        return Rows.Split(tags, scores.Batch, scores.Flags.HasFlag(CallFlags.BatchFirst));
    }
}
