namespace RnnC;

/// <summary>
/// Changes a training plan's weights. One thread uses it at a time. A setting that belongs to the
/// other kind of optimizer is refused.
/// </summary>
public sealed class Optimizer : IDisposable
{
    internal readonly OptimizerHandle Handle;

    private readonly OptimizerKind kind;

    /// <summary>Makes an optimizer that has taken no step.</summary>
    public Optimizer(Plan plan, OptimizerKind kind)
    {
        Native.rnn_optimizer_create(plan, (int)kind, out Handle);
        this.kind = kind;
    }

    /// <summary>The learning rate; 0.001 at first.</summary>
    public double LearningRate
    {
        get => Get(Native.RNN_OPTIMIZER_LEARNING_RATE);
        set => Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_LEARNING_RATE, value);
    }

    /// <summary>The weight decay; 0 for SGD and 0.01 for AdamW at first.</summary>
    public double WeightDecay
    {
        get => Get(Native.RNN_OPTIMIZER_WEIGHT_DECAY);
        set => Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_WEIGHT_DECAY, value);
    }

    /// <summary>The norm to which a longer gradient is scaled; infinity at first.</summary>
    public double MaxGradientNorm
    {
        get => Get(Native.RNN_OPTIMIZER_MAX_GRADIENT_NORM);
        set => Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_MAX_GRADIENT_NORM, value);
    }

    /// <summary>SGD's momentum; 0 at first.</summary>
    public double Momentum
    {
        get => Get(Native.RNN_OPTIMIZER_MOMENTUM);
        set => Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_MOMENTUM, value);
    }

    /// <summary>The decay of AdamW's first moments; 0.9 at first.</summary>
    public double Beta1
    {
        get => Get(Native.RNN_OPTIMIZER_BETA1);
        set => Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_BETA1, value);
    }

    /// <summary>The decay of AdamW's second moments; 0.999 at first.</summary>
    public double Beta2
    {
        get => Get(Native.RNN_OPTIMIZER_BETA2);
        set => Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_BETA2, value);
    }

    /// <summary>The term that AdamW adds to its divisor; 1e-8 at first.</summary>
    public double Epsilon
    {
        get => Get(Native.RNN_OPTIMIZER_EPSILON);
        set => Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_EPSILON, value);
    }

    /// <summary>The number of steps taken. Set it to resume from a checkpoint.</summary>
    public long StepCount
    {
        get => (long)Get(Native.RNN_OPTIMIZER_STEP_COUNT);
        set => Native.rnn_optimizer_set(this, Native.RNN_OPTIMIZER_STEP_COUNT, value);
    }

    /// <summary>The gradient's norm at the last step, before any scaling.</summary>
    public double GradientNorm => Get(Native.RNN_OPTIMIZER_GRADIENT_NORM);

    /// <summary>How many numbers the moments are.</summary>
    public long MomentCount => (long)Get(Native.RNN_OPTIMIZER_MOMENT_COUNT);

    /// <summary>Changes the weights by the session's gradients, which must be finite.</summary>
    public void Step(Session session) => Native.rnn_optimizer_step(this, session);

    /// <summary>Copies out SGD's momentum, or AdamW's first and then second moments.</summary>
    public void GetMoments(Span<float> data) => Native.rnn_optimizer_get_moments(this, data);

    /// <summary>Restores the moments. Restore <see cref="StepCount"/> with them.</summary>
    public void SetMoments(ReadOnlySpan<float> data) =>
        Native.rnn_optimizer_set_moments(this, data);

    /// <summary>Its kind.</summary>
    public override string ToString() =>
        Summary.Of(nameof(Optimizer), () => $"{kind}");

    /// <inheritdoc cref="Engine.Dispose"/>
    public void Dispose() => Handle.Dispose();

    private double Get(int key)
    {
        Native.rnn_optimizer_get(this, key, out double value);
        return value;
    }
}
