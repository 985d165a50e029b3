internal static class GeneratingTests
{
    // A row has the chances of the tokens that follow one.
    private static readonly float[] Chances = [0.1f, 0.5f, 0.4f, 0.3f, 0.3f, 0.4f, 0.9f, 0.05f, 0.05f];

    public static void TakesTheLikeliestTokensUpToTheStopToken()
    {
        using var session = MarkovChain();
        session.SetSampling(temperature: 0);
        Check(session.Generate([0], 4) is [1, 2, 0, 1]);
        Check(session.Generate([0], 4, stopToken: 2) is [1, 2]);
        session.SetSampling(topK: 1);
        var tokens = new int[4];
        Equal(3, session.Generate([0], tokens, stopToken: 0));
        Check(tokens is [1, 2, 0, -1]);
    }

    public static void GivesOneTextForASeedInAnyPiecesWithoutAllocating()
    {
        using var session = SessionOf(
            new Model(1).AddEmbedding(5, 8).AddRecurrent(Cell.Lstm, 5).InitializeWeights(1));
        session.SetSampling(0.1, seed: 7);
        int[] whole = session.Generate([0], 40), text = new int[41];
        session.SetSampling(0.1, seed: 8);
        Check(!whole.SequenceEqual(session.Generate([0], 40)));
        session.SetSampling(0.1, seed: 7);
        session.Reset();
        long before = 0;
        for (int at = 0; at < 40; at += 2)
        {
            if (at == 2) before = GC.GetAllocatedBytesForCurrentThread();
            session.Generate(text.AsSpan(at, 1), text.AsSpan(at + 1, 2), flags: CallFlags.Continue);
        }
        Equal(before, GC.GetAllocatedBytesForCurrentThread());
        Check(whole.SequenceEqual(text[1..]));
    }

    public static void FindsWithABeamWhatTheLikeliestTokensMiss()
    {
        using var session = MarkovChain();
        var found = session.BeamSearch([0], 2, results: 2);
        Check(found is [{ Tokens.Span: [2, 0] }, { Tokens.Span: [1, 2] }]);
        Same([MathF.Log(0.36f), MathF.Log(0.2f)], [.. found.Select(each => each.LogProbability)], Tolerance);
        Check(session.BeamSearch([0], 2, beamWidth: 1) is [{ Tokens.Span: [1, 2] }]);
        Check(session.BeamSearch([0], 2, stopToken: 1) is [{ Tokens.Span: [1] }]);
        Check(session.BeamSearch([0], 2, stopToken: 1, lengthPenalty: 1) is [{ Tokens.Span: [2, 0] }]);
        Equal(3, session.BeamSearch([0], 1, results: 4).Count);
    }

    public static void NamesWrongArguments()
    {
        using var session = MarkovChain();
        Refused(Status.InvalidArgument, "top_p is 0", () => session.SetSampling(topP: 0));
        Refused(Status.InvalidArgument, "prompt[0] is 3", () => session.Generate([3], 1));
        Refused(Status.InvalidArgument, "result_count is 5", () => session.BeamSearch([0], 2, results: 5));
        Throws<ArgumentOutOfRangeException>("maxTokens", () => session.Generate([0], -1));
    }

    private static Session MarkovChain()
    {
        var model = new Model(1).AddEmbedding(3, 3);
        model.Weights(0, 0, Role.EmbeddingWeights, Convention.PyTorch)
            .Set([.. Chances.Select(chance => MathF.Log(chance))]);
        return SessionOf(model);
    }
}
