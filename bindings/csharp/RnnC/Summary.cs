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

    public static string OfNetwork(IEnumerable<Layer> layers, Precision precision, CallFlags flags) =>
        $"[{string.Join(", ", layers)}], {precision}{(flags == CallFlags.None ? "" : $", {flags}")}";
}
