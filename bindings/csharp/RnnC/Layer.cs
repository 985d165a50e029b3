namespace RnnC;

/// <summary>What one layer of a model or a plan was when asked. A size that it lacks is 0.</summary>
public sealed class Layer
{
    internal Layer(Func<int, long> query, bool isPlanned)
    {
        Kind = (LayerKind)query(Native.RNN_LAYER_KIND);
        if (Kind == LayerKind.Recurrent)
        {
            Cell = (Cell)query(Native.RNN_LAYER_CELL);
            Direction = (Direction)query(Native.RNN_LAYER_DIRECTION);
        }
        if (isPlanned) Precision = (Precision)query(Native.RNN_LAYER_PRECISION);
        InputSize = (int)query(Native.RNN_LAYER_INPUT_SIZE);
        OutputSize = (int)query(Native.RNN_LAYER_OUTPUT_SIZE);
        DirectionCount = (int)query(Native.RNN_LAYER_DIRECTION_COUNT);
        HiddenSize = (int)query(Native.RNN_LAYER_HIDDEN_SIZE);
        ProjectionSize = (int)query(Native.RNN_LAYER_PROJECTION_SIZE);
        HiddenStateSize = (int)query(Native.RNN_LAYER_HIDDEN_STATE_SIZE);
        CellStateSize = (int)query(Native.RNN_LAYER_CELL_STATE_SIZE);
        Span = (int)query(Native.RNN_LAYER_SPAN);
    }

    /// <summary>What it does.</summary>
    public LayerKind Kind { get; }

    /// <summary>Its cell, if it is recurrent.</summary>
    public Cell? Cell { get; }

    /// <summary>Its direction, if it is recurrent.</summary>
    public Direction? Direction { get; }

    /// <summary>The precision of its products, if it is a plan's.</summary>
    public Precision? Precision { get; }

    /// <summary>The width that each direction reads.</summary>
    public int InputSize { get; }

    /// <summary>The width of its output.</summary>
    public int OutputSize { get; }

    /// <summary>2 if it is bidirectional, else 1.</summary>
    public int DirectionCount { get; }

    /// <summary>Its number of hidden units.</summary>
    public int HiddenSize { get; }

    /// <summary>The width of an LSTM's projection.</summary>
    public int ProjectionSize { get; }

    /// <summary>The width of its hidden state, per direction and row.</summary>
    public int HiddenStateSize { get; }

    /// <summary>The width of its cell state, per direction and row.</summary>
    public int CellStateSize { get; }

    /// <summary>The number of layers that a residual one goes round.</summary>
    public int Span { get; }

    /// <summary>Its kind and sizes, such as "Lstm 40 -> 128".</summary>
    public override string ToString()
    {
        string direction = Direction is null or RnnC.Direction.Forward ? "" : $" {Direction}";
        return $"{Cell?.ToString() ?? Kind.ToString()}{direction} {InputSize} -> {OutputSize}";
    }

    internal static IReadOnlyList<Layer> List(long count, Func<int, int, long> query, bool isPlanned) =>
        [.. Enumerable.Range(0, (int)count).Select(at => new Layer(key => query(at, key), isPlanned))];
}
