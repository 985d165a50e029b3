namespace RnnC;

internal static class Arrays
{
    /// <summary>A new array. The runtime's own refusal of a long one names no cause.</summary>
    public static T[] New<T>(long count) => count <= Array.MaxLength
        ? new T[count]
        : throw new ArgumentException($"{count} numbers are too many for a .NET array.");
}
