using System.Globalization;

namespace RnnC;

/// <summary>Facts about the native library.</summary>
public static class Library
{
    /// <summary>Its version.</summary>
    public static Version Version => new(Native.rnn_version());

    /// <summary>
    /// The name of one of this namespace's constants in the library's messages and files, such as
    /// "log_softmax"; null if it has none, as with <see cref="CallFlags"/>.
    /// </summary>
    public static string? ShortName(Enum constant) => constant is CallFlags
        ? null
        : Native.rnn_constant_name(Convert.ToInt32(constant, CultureInfo.InvariantCulture));
}
