namespace RnnC;

/// <summary>What one of a model's arrays of weights was when asked.</summary>
public sealed class NamedWeights
{
    private NamedWeights(Model model, Port port, int index)
    {
        Name = port.Name;
        Shape = port.Shape!;
        Native.rnn_model_query_port(model, (int)port.Side, index, Native.RNN_PORT_IS_FROZEN, out long value);
        IsFrozen = value != 0;
    }

    /// <summary>A graph's own, or in a chain one such as "layers.0.0.input_weights".</summary>
    public string Name { get; }

    /// <summary>In PyTorch's convention for a chain.</summary>
    public IReadOnlyList<long> Shape { get; }

    /// <summary>Whether training leaves them alone; see <see cref="Model.Freeze"/>.</summary>
    public bool IsFrozen { get; }

    internal static IReadOnlyList<NamedWeights> List(Model model)
    {
        lock (model.Handle)
        {
            IReadOnlyList<Port> ports = Port.List(model, PortSide.WeightPort);
            return [.. ports.Select((port, index) => new NamedWeights(model, port, index))];
        }
    }
}
