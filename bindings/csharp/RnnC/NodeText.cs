using System.Collections;
using System.Globalization;

namespace RnnC;

// Writes a node's names and attributes as the text that the library reads.
internal static class NodeText
{
    public static string OfNames(IEnumerable<string> names) =>
        string.Join(',', names.Select(name => Checked(name, ",")));

    // To the library, a list of one is a single value.
    public static string OfAttributes(IEnumerable<(string Name, object Value)> attributes) =>
        string.Join(',', attributes.Select(each => $"{Checked(each.Name, ",=")}=[{OfValue(each.Value)}]"));

    private static string OfValue(object value) => value switch
    {
        bool truth => truth ? "1" : "0",
        string text => Checked(text, "]"),
        sbyte or byte or short or ushort or int or uint or long or ulong or Half or float or double
            or decimal => Convert.ToString(value, CultureInfo.InvariantCulture)!,
        IEnumerable items => string.Join(',', items.Cast<object>().Select(OfValue)),
        _ => throw new ArgumentException("An attribute is a number, a bool, a string, or a list of those."),
    };

    private static string Checked(string text, string separators) =>
        !Argument.NotNull(text).AsSpan().ContainsAny(separators) && text.Trim().Length == text.Length
            ? text
            : throw new ArgumentException(
                $"A name or a value of the node holds one of \"{separators}\", or has a blank at an end.");
}
