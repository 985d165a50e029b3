namespace RnnC;

// The text of every ToString, which never throws.
internal static class Summary
{
    public static string Of(string type, Func<string> details)
    {
        try
        {
            return $"{type}({details()})";
        }
        catch (ObjectDisposedException)
        {
            return $"{type}(disposed)";
        }
    }

    // Only a graph that is no chain has no input size.
    public static string OfLayers(IEnumerable<Layer> layers, int inputSize) =>
        inputSize == 0 ? "graph" : $"[{string.Join(", ", layers)}]";

    public static string OfNetwork(
        IEnumerable<Layer> layers, int inputSize, Precision precision, CallFlags flags) =>
        $"{OfLayers(layers, inputSize)}, {precision}{(flags == CallFlags.None ? "" : $", {flags}")}";
}
