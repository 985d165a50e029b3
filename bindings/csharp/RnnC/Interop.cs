// The managed halves of what bindings/swig/csharp.i passes to and from the glue.
using System.Diagnostics.CodeAnalysis;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;

namespace RnnC;

internal readonly unsafe struct Elements(void* data, long count)
{
    public readonly void* Data = data;
    public readonly long Count = count;
}

[StructLayout(LayoutKind.Sequential)]
internal readonly struct Outcome
{
    private readonly Status status;
    private readonly nint message;

    public void ThrowIfFailed()
    {
        if (status != Status.Ok) throw new RnnException(status, Text.Take(message));
    }
}

internal static class Text
{
    private static readonly UTF8Encoding Strict = new(false, throwOnInvalidBytes: true);

    public static byte[]? Encode(string? text, string name)
    {
        if (text is null) return null;
        if (text.Contains('\0', StringComparison.Ordinal))
            throw new ArgumentException("The text holds a NUL character.", name);
        try
        {
            return Strict.GetBytes(text + '\0');
        }
        catch (EncoderFallbackException cause)
        {
            throw new ArgumentException("The text holds half of a surrogate pair.", name, cause);
        }
    }

    /// <summary>Reads and frees text that the glue copied.</summary>
    public static string? Take(nint text)
    {
        string? value = Marshal.PtrToStringUTF8(text);
        Native.free_copy(text);
        return value;
    }
}

internal static class Argument
{
    public static T NotNull<T>(
        [NotNull] T? value, [CallerArgumentExpression(nameof(value))] string name = "")
        where T : class => value ?? throw new ArgumentNullException(name);
}
