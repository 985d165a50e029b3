namespace RnnC;

public sealed partial class Session
{
    /// <summary>The size of its record; 0 while it holds none.</summary>
    public long RecordBytes => Query(Native.RNN_SESSION_RECORD_BYTES);

    /// <summary>Makes recorded calls drop outputs between recurrent layers, as PyTorch does.</summary>
    public void SetDropout(double probability, long seed) =>
        Native.rnn_session_set_dropout(this, probability, seed);

    /// <summary>Returns the last call's mean loss, over the steps within its lengths.</summary>
    /// <param name="output">That call's output.</param>
    /// <param name="target">What it should have been.</param>
    /// <param name="gradient">Gets the loss's gradient, unless empty. It may be the output.</param>
    public double MeanSquaredError(
        ReadOnlySpan<float> output, ReadOnlySpan<float> target, Span<float> gradient = default)
    {
        Native.rnn_mean_squared_error(this, output, target, gradient, out double loss);
        return loss;
    }

    /// <summary>Returns the last call's mean loss, over the steps within its lengths.</summary>
    /// <param name="output">Taken through a softmax, unless the model ends in one.</param>
    /// <param name="labels">The index of each right output; a negative one leaves its step out.</param>
    /// <param name="gradient">Gets the loss's gradient, unless empty. It may be the output.</param>
    /// <param name="weights">One for each label, or none, as in PyTorch.</param>
    /// <param name="smoothing">The label smoothing, from 0 to 1, as in PyTorch.</param>
    public double CrossEntropy(ReadOnlySpan<float> output, ReadOnlySpan<int> labels,
        Span<float> gradient = default, ReadOnlySpan<float> weights = default, double smoothing = 0)
    {
        double loss;
        if (weights.IsEmpty && smoothing == 0)
            Native.rnn_cross_entropy(this, output, labels, gradient, out loss);
        else
            Native.rnn_weighted_cross_entropy(this, output, labels, weights, smoothing, gradient, out loss);
        return loss;
    }

    /// <summary>Returns the last call's mean loss, over the steps within its lengths.</summary>
    /// <param name="kind">Which loss.</param>
    /// <param name="output">That call's output.</param>
    /// <param name="target">What it should have been.</param>
    /// <param name="gradient">Gets the loss's gradient, unless empty. It may be the output.</param>
    /// <param name="parameters">None, one for all of a step's outputs, or one for each.</param>
    /// <param name="weights">
    /// Likewise. Each multiplies its output's loss, but in the binary cross-entropy only that of the
    /// positive class.
    /// </param>
    public double Loss(Loss kind, ReadOnlySpan<float> output, ReadOnlySpan<float> target,
        Span<float> gradient = default, ReadOnlySpan<float> parameters = default,
        ReadOnlySpan<float> weights = default)
    {
        Native.rnn_loss(this, (int)kind, output, target, parameters, weights, gradient, out double loss);
        return loss;
    }

    /// <summary>Differentiates the last recorded call. The input's gradient is optional.</summary>
    public void Backward(ReadOnlySpan<float> outputGradient, Span<float> inputGradient = default,
        CallFlags flags = CallFlags.None) =>
        Native.rnn_backward(this, outputGradient, inputGradient, (int)flags);

    /// <summary>Differentiates the last recorded call. The input's gradient is optional.</summary>
    public void Backward(
        Tensor outputGradient, Tensor? inputGradient = null, CallFlags flags = CallFlags.None) =>
        Native.rnn_backward_tensors(this, null, outputGradient, inputGradient, (int)flags);

    /// <summary>Differentiates a call from any session on the same plan.</summary>
    public void Backward(Record record, ReadOnlySpan<float> outputGradient,
        Span<float> inputGradient = default, CallFlags flags = CallFlags.None) =>
        Native.rnn_backward_record(
            this, Argument.NotNull(record), outputGradient, inputGradient, (int)flags);

    /// <summary>Differentiates a call from any session on the same plan.</summary>
    public void Backward(Record record, Tensor outputGradient, Tensor? inputGradient = null,
        CallFlags flags = CallFlags.None) =>
        Native.rnn_backward_tensors(
            this, Argument.NotNull(record), outputGradient, inputGradient, (int)flags);

    /// <summary>Moves the last call's record out, so that later calls do not replace it.</summary>
    public Record TakeRecord()
    {
        Native.rnn_session_take_record(this, out var record);
        return new(record);
    }

    /// <summary>Copies out the gradient of one array of weights.</summary>
    public void GetGradient(
        int layer, int directionIndex, Role role, Convention convention, Span<float> data) =>
        Native.rnn_session_get_gradient(this, layer, directionIndex, (int)role, (int)convention, data);

    /// <summary>Copies out the gradient of one array of weights.</summary>
    public void GetGradient(
        int layer, int directionIndex, Role role, Convention convention, Tensor data) =>
        Native.rnn_session_get_gradient_tensor(
            this, layer, directionIndex, (int)role, (int)convention, data);

    /// <summary>Copies out the attention's gradient, in the attention's layout.</summary>
    public void GetAttentionGradient(Span<float> data) =>
        Native.rnn_session_get_attention_gradient(this, data);

    /// <summary>Returns the gradients of all the <see cref="Model.NamedWeights"/>, in order.</summary>
    /// <remarks>They are in PyTorch's convention.</remarks>
    public float[] GetFlatGradient()
    {
        var data = Arrays.New<float>(plan.ParameterCount);
        GetFlatGradient(data);
        return data;
    }

    /// <summary>Copies out all the weights' gradients.</summary>
    public void GetFlatGradient(Span<float> data) => Native.rnn_session_get_flat_gradient(this, data);

    /// <summary>Replaces all the weights' gradients, as after an all-reduce.</summary>
    public void SetFlatGradient(ReadOnlySpan<float> data) =>
        Native.rnn_session_set_flat_gradient(this, data);
}
