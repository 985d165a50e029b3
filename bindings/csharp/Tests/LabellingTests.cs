internal static class LabellingTests
{
    private const float Never = float.NegativeInfinity;

    private static Scores TwoSteps =>
        new(2, 1, 2, new[] { 0.6f, 0.4f, 0.6f, 0.4f }, CallFlags.Probabilities);

    public static void FindsLabelsThatTheLikeliestPathLacks()
    {
        var chance = new float[1];
        Check(Ctc.Decode(TwoSteps) is [[]]);
        Check(Ctc.Decode(TwoSteps, beamWidth: 2, logProbabilities: chance) is [[1]]);
        Same([MathF.Log(0.64f)], chance, Tolerance);
        Same([-MathF.Log(0.64f)], [(float)Ctc.Loss(TwoSteps, [1, -1])], Tolerance);
        Check(Ctc.Decode(TwoSteps, blank: 1) is [[0]]);
    }

    // Of four equally likely paths, three give the label and one gives none.
    public static void TakesRaggedLabels()
    {
        const float Twelfth = 1f / 12;
        var values = new float[8];
        double loss = Ctc.Loss(new Scores(2, 2, 2, values, CallFlags.BatchFirst), [[0], []], values, blank: 1);
        Same([-MathF.Log(0.75f * 0.25f) / 2], [(float)loss], Tolerance);
        Same([-Twelfth, Twelfth, -Twelfth, Twelfth, 0.25f, -0.25f, 0.25f, -0.25f], values, Tolerance);
    }

    public static void FollowsACrfsTransitionsInBothLayouts()
    {
        float[] alternate = [Never, 0, 0, Never, 0, Never, 0, 0];
        foreach (CallFlags layout in new[] { CallFlags.None, CallFlags.BatchFirst })
        {
            var scores = new Scores(3, 2, 2, Wave(12), layout) { Lengths = [3, 2] };
            Check(Crf.Decode(scores, alternate) is [[0, 1, 0], [0, 1]]);
        }
    }

    // With transitions of 0, the steps are independent.
    public static void GivesACrfsLossAndGradients()
    {
        float[] transitions = new float[8], ofTransitions = new float[8], chance = new float[1];
        Check(Crf.Decode(TwoSteps, transitions, chance) is [[0, 0]]);
        Same([MathF.Log(0.36f)], chance, Tolerance);
        double loss = Crf.Loss(TwoSteps, transitions, [0, 1], transitionGradient: ofTransitions);
        Same([-MathF.Log(0.24f)], [(float)loss], Tolerance);
        Same([0.36f, -0.76f, 0.24f, 0.16f, -0.4f, 0.4f, 0.6f, -0.6f], ofTransitions, Tolerance);
        var values = new float[4];
        Crf.Loss(new Scores(2, 1, 2, values), transitions, [0, 1], values);
        Same([-0.5f, 0.5f, 0.5f, -0.5f], values, Tolerance);
    }

    public static void NamesWrongArguments()
    {
        Refused(Status.InvalidArgument, "the blank", () => Ctc.Loss(TwoSteps, [0]));
        Refused(Status.InvalidArgument, "transition_count is 4", () => Crf.Decode(TwoSteps, new float[4]));
        Refused(Status.InvalidArgument, "score_count is 4",
            () => Ctc.Decode(new Scores(50_000, 50_000, 2, Wave(4))));
        Throws<ArgumentException>("2 rows; expected 1", () => Ctc.Loss(TwoSteps, [[1], [1]]));
    }
}
