internal static class LossesTests
{
    public static void TakesParametersAndWeights()
    {
        using var session = Identity();
        float[] output = session.Execute(1, 1, [1, -4]), gradient = new float[2];
        Equal(2.5, session.Loss(Loss.L1, output, [0, 0]));
        Equal(4, session.Loss(Loss.Huber, output, [0, 0], gradient, parameters: [2], weights: [4, 1]));
        Same([2, -1], gradient);
        Refused(Status.InvalidArgument, "weight_count is 3",
            () => session.Loss(Loss.L1, output, [0, 0], weights: [1, 1, 1]));
    }

    // Smoothing makes the targets 3/4 and 1/4, and the weights make the second 3/4 too.
    public static void WeighsAndSmoothsLabels()
    {
        using var session = Identity();
        float[] output = session.Execute(1, 1, [MathF.Log(3), 0]), gradient = new float[2];
        double loss = session.CrossEntropy(output, [0], gradient, weights: [1, 3], smoothing: 0.5);
        Same([-0.75f * MathF.Log(0.75f * 0.25f)], [(float)loss], Tolerance);
        Same([0.375f, -0.375f], gradient, Tolerance);
        session.CrossEntropy(output, [0], gradient, smoothing: 0.5);
        Same([0, 0], gradient, Tolerance);
    }

    private static Session Identity()
    {
        using var model = new Model(2).AddDense(2);
        model.Weights(0, 0, Role.InputWeights, Convention.PyTorch).Set([1, 0, 0, 1]);
        using var plan = new Plan(model, new Options { Training = true });
        return new Session(plan);
    }
}
