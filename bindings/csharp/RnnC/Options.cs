namespace RnnC;

/// <summary>How to compile a model. <see cref="Plan"/> checks the values.</summary>
public sealed record Options
{
    /// <summary>The most threads that a call uses. With 0 the library chooses.</summary>
    public int Threads { get; init; }

    /// <summary>Caps the instruction set.</summary>
    public Isa MaxIsa { get; init; } = Isa.Best;

    /// <summary>The precision of weights and products; null for the model's own.</summary>
    public Precision? Precision { get; init; }

    /// <summary>Holds to the precision even in layers that would be faster in f32.</summary>
    public bool ForcePrecision { get; init; }

    /// <summary>Makes each call keep what a backward pass needs.</summary>
    public bool Training { get; init; }

    /// <summary>Makes a training call keep far less, and the backward pass redo the rest.</summary>
    public bool Recompute { get; init; }

    /// <summary>The steps by which the outputs of a stream that looks ahead may be late.</summary>
    public int MaxDelay { get; init; }

    /// <summary>Makes sigmoid and tanh faster, and within 1e-4 in place of 1e-6.</summary>
    public bool FastActivations { get; init; }

    /// <summary>Makes sessions time each kernel, for <see cref="Session.TakeProfile"/>.</summary>
    public bool Profile { get; init; }

    internal PlanHandle CreatePlan(Engine engine, Model model)
    {
        Native.rnn_options_create(out var options);
        using (options)
        {
            Native.rnn_options_set(options, Native.RNN_OPTION_THREADS, Threads);
            Native.rnn_options_set(options, Native.RNN_OPTION_MAX_ISA, (int)MaxIsa);
            if (Precision is { } precision)
                Native.rnn_options_set(options, Native.RNN_OPTION_PRECISION, (int)precision);
            Native.rnn_options_set(options, Native.RNN_OPTION_FORCE_PRECISION, ForcePrecision ? 1 : 0);
            Native.rnn_options_set(options, Native.RNN_OPTION_TRAINING, Training ? 1 : 0);
            Native.rnn_options_set(options, Native.RNN_OPTION_RECOMPUTE, Recompute ? 1 : 0);
            Native.rnn_options_set(options, Native.RNN_OPTION_MAX_DELAY, MaxDelay);
            Native.rnn_options_set(options, Native.RNN_OPTION_FAST_ACTIVATIONS, FastActivations ? 1 : 0);
            Native.rnn_options_set(options, Native.RNN_OPTION_PROFILE, Profile ? 1 : 0);
            Native.rnn_plan_create(engine, model, options, out var plan);
            return plan;
        }
    }
}
