namespace RnnC;

/// <summary>
/// One array of a model's weights, in one convention, from <see cref="Model.Weights"/>. Data is
/// copied in, and comes back out unchanged. A vector never set reads as zeros; a matrix never set
/// is refused.
/// </summary>
public sealed class Weights
{
    private readonly Model model;
    private readonly int layer, directionIndex, role, convention;

    internal Weights(Model model, int layer, int directionIndex, Role role, Convention convention)
    {
        this.model = model;
        this.layer = layer;
        this.directionIndex = directionIndex;
        this.role = (int)role;
        this.convention = (int)convention;
    }

    /// <summary>How many numbers it has; 0 if the layer has no such role.</summary>
    public long Count => Query(Native.RNN_WEIGHTS_COUNT);

    /// <summary>Whether it has been given values.</summary>
    public bool IsSet => Query(Native.RNN_WEIGHTS_ARE_SET) != 0;

    /// <summary>Copies values in.</summary>
    public void Set(ReadOnlySpan<float> data) =>
        Native.rnn_model_set_weights(model, layer, directionIndex, role, convention, data);

    /// <summary>
    /// Copies values in. In a static int8 model, an s8 tensor with no quantization of its own holds
    /// a matrix's codes, under the scales; set those first.
    /// </summary>
    public void Set(Tensor data) =>
        Native.rnn_model_set_weights_tensor(model, layer, directionIndex, role, convention, data);

    /// <summary>Returns a copy of the values.</summary>
    public float[] Get()
    {
        var data = Arrays.New<float>(Count);
        Get(data);
        return data;
    }

    /// <summary>Copies the values out.</summary>
    public void Get(Span<float> data) =>
        Native.rnn_model_get_weights(model, layer, directionIndex, role, convention, data);

    /// <summary>Copies the values out.</summary>
    public void Get(Tensor data) =>
        Native.rnn_model_get_weights_tensor(model, layer, directionIndex, role, convention, data);

    /// <summary>
    /// Sets a matrix's scales for static int8: one for each output channel, or one for all. Until
    /// then, each channel's largest weight gets the code 127.
    /// </summary>
    public void SetScales(ReadOnlySpan<float> scales) =>
        Native.rnn_model_set_weight_scales(model, layer, directionIndex, role, convention, scales);

    /// <summary>Copies out the static int8 scale of each output channel.</summary>
    public void GetScales(Span<float> scales) =>
        Native.rnn_model_get_weight_scales(model, layer, directionIndex, role, convention, scales);

    private long Query(int key)
    {
        Native.rnn_model_query_weights(model, layer, directionIndex, role, key, out long value);
        return value;
    }
}
