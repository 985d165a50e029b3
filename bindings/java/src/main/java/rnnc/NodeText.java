package rnnc;

import static java.util.stream.Collectors.joining;

import java.lang.reflect.Array;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Writes a node's names and attributes as the text that the library reads. */
final class NodeText {
    private NodeText() {}

    static String ofNames(List<String> names) {
        return names.stream().map(name -> checked(name, ",")).collect(joining(","));
    }

    static String ofAttributes(Map<String, ?> attributes) {
        // To the library, a list of one is a single value.
        return attributes.entrySet().stream()
                .map(entry -> checked(entry.getKey(), ",=") + "=[" + ofValue(entry.getValue()) + "]")
                .collect(joining(","));
    }

    private static String ofValue(Object value) {
        if (value instanceof Boolean truth) return truth ? "1" : "0";
        if (value instanceof Number) return value.toString();
        if (value instanceof String text) return checked(text, "]");
        if (value instanceof Collection<?> items) return ofValue(items.toArray());
        if (value == null || !value.getClass().isArray()) {
            throw new IllegalArgumentException(
                    "an attribute is a number, a boolean, a string, or a list or an array of those");
        }
        return IntStream.range(0, Array.getLength(value))
                .mapToObj(at -> ofValue(Array.get(value, at))).collect(joining(","));
    }

    private static String checked(String text, String separators) {
        if (text.chars().anyMatch(letter -> separators.indexOf(letter) >= 0)
                || !text.equals(text.trim())) {
            throw new IllegalArgumentException("a name or a value of the node holds one of \""
                    + separators + "\", or has a blank at an end");
        }
        return text;
    }
}
