namespace RnnC;

public sealed partial class Session
{
    /// <summary>Sets how tokens are drawn from now on.</summary>
    /// <param name="temperature">0 takes the likeliest token.</param>
    /// <param name="topK">Only this many of the likeliest tokens are kept, or all for 0.</param>
    /// <param name="topP">Of those, the fewest that reach this share are kept.</param>
    /// <param name="seed">The draws follow from it, and from their number since it was given.</param>
    public void SetSampling(double temperature = 1, int topK = 0, double topP = 1, long seed = 0) =>
        Native.rnn_session_set_sampling(this, temperature, topK, topP, seed);

    /// <summary>
    /// Runs a token model on a prompt and then on its own output, and returns the tokens drawn. They
    /// end after the stop token. The last has not been run, so it is the prompt with which
    /// <see cref="CallFlags.Continue"/> goes on.
    /// </summary>
    /// <remarks>A graph takes the tokens at its input of integers that is not bound.</remarks>
    public int[] Generate(ReadOnlySpan<int> prompt, int maxTokens, int? stopToken = null,
        CallFlags flags = CallFlags.None)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(maxTokens);
        int[] tokens = Arrays.New<int>(maxTokens);
        Array.Resize(ref tokens, Generate(prompt, tokens, stopToken, flags));
        return tokens;
    }

    /// <summary>Generates into a span, fills the rest with -1, and returns how many it drew.</summary>
    public int Generate(ReadOnlySpan<int> prompt, Span<int> tokens, int? stopToken = null,
        CallFlags flags = CallFlags.None)
    {
        using var claim = UseBound();
        Native.rnn_generate(
            this, prompt, stopToken ?? -1, tokens, out long count, (int)(flags & ~CallFlags.AsModel));
        return (int)count;
    }

    /// <summary>Returns the likeliest sequences, the best first, and resets the session.</summary>
    /// <param name="prompt">At least one token.</param>
    /// <param name="maxTokens">The most that a sequence has.</param>
    /// <param name="stopToken">A sequence ends after it.</param>
    /// <param name="beamWidth">How many sequences the search keeps.</param>
    /// <param name="results">At most the width. There are fewer if no more are possible.</param>
    /// <param name="lengthPenalty">The ranking divides by the length to this power.</param>
    /// <param name="flags"><see cref="CallFlags.Continue"/> starts from the session's states.</param>
    public IReadOnlyList<Hypothesis> BeamSearch(ReadOnlySpan<int> prompt, int maxTokens,
        int? stopToken = null, int beamWidth = 4, int results = 1, double lengthPenalty = 0,
        CallFlags flags = CallFlags.None)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(maxTokens);
        ArgumentOutOfRangeException.ThrowIfNegativeOrZero(results);
        int[] tokens = Arrays.New<int>((long)results * maxTokens);
        float[] logProbabilities = Arrays.New<float>(results);
        using (UseBound())
        {
            Native.rnn_beam_search(this, prompt, stopToken ?? -1, beamWidth, lengthPenalty, tokens,
                logProbabilities, (int)(flags & ~CallFlags.AsModel));
        }
        return Rows.Split(tokens, results)
            .Select((row, rank) => new Hypothesis(row, logProbabilities[rank]))
            .Where(found => !float.IsNegativeInfinity(found.LogProbability)).ToArray();
    }
}
