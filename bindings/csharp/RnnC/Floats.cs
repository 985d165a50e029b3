namespace RnnC;

internal static class Floats
{
    /// <summary>A new array. The runtime's own refusal of a long one names no cause.</summary>
    public static float[] New(long count) => count <= Array.MaxLength
        ? new float[count]
        : throw new ArgumentException($"{count} numbers are too many for a .NET array.");
}
