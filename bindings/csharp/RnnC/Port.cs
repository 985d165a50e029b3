namespace RnnC;

/// <summary>What one of a model's named inputs or outputs was when asked.</summary>
public sealed class Port
{
    private Port(Model model, PortSide side, int index)
    {
        long Query(int key)
        {
            Native.rnn_model_query_port(model, (int)side, index, key, out long value);
            return value;
        }
        Name = NameOf(model, side, index);
        Side = side;
        Type = (ElementType)Query(Native.RNN_PORT_TYPE);
        if (Query(Native.RNN_PORT_RANK) is >= 0 and long rank)
        {
            var shape = new long[rank];
            Native.rnn_model_get_port_shape(model, (int)side, index, shape);
            Shape = shape;
        }
        PortSide other = side == PortSide.InputPort ? PortSide.OutputPort : PortSide.InputPort;
        if (Query(Native.RNN_PORT_CARRIED_WITH) is >= 0 and long partner)
            CarriedWith = NameOf(model, other, partner);
        StepAxis = AxisOrNull(Query(Native.RNN_PORT_STEP_AXIS));
        RowAxis = AxisOrNull(Query(Native.RNN_PORT_ROW_AXIS));
    }

    /// <summary>The name by which a tensor is bound to it.</summary>
    public string Name { get; }

    /// <summary>Whether it is an input or an output.</summary>
    public PortSide Side { get; }

    /// <summary>What holds its elements; F32 for an f64 port.</summary>
    public ElementType Type { get; }

    /// <summary>
    /// As declared, with -1 for an open size; null if even the rank is open. An input must have it,
    /// but an output has the shape that is computed.
    /// </summary>
    public IReadOnlyList<long>? Shape { get; }

    /// <summary>The name of its partner on the other side, after <see cref="Model.Carry"/>.</summary>
    public string? CarriedWith { get; }

    /// <summary>From <see cref="Model.SetStepAxis"/>.</summary>
    public int? StepAxis { get; }

    /// <summary>From <see cref="Model.SetRowAxis"/>.</summary>
    public int? RowAxis { get; }

    /// <summary>Its name, type and shape, such as "audio F32 [-1, 512]".</summary>
    public override string ToString()
    {
        string name = string.Concat(
            Name.Select(letter => char.IsControl(letter) ? $"\\x{(int)letter:x2}" : $"{letter}"));
        return Shape is null ? $"{name} {Type}" : $"{name} {Type} [{string.Join(", ", Shape)}]";
    }

    internal static int? AxisOrNull(long answer) => answer < 0 ? null : (int)answer;

    internal static IReadOnlyList<Port> List(Model model, PortSide side)
    {
        lock (model.Handle)
        {
            Native.rnn_model_get_port_count(model, (int)side, out long count);
            return [.. Enumerable.Range(0, (int)count).Select(index => new Port(model, side, index))];
        }
    }

    private static string NameOf(Model model, PortSide side, long index)
    {
        Native.rnn_model_get_port_name(model, (int)side, index, out nint name);
        return Text.Take(name)!;
    }
}
