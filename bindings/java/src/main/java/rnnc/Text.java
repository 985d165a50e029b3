package rnnc;

import static java.nio.charset.StandardCharsets.UTF_8;

/** Converts between strings and the library's UTF-8. */
final class Text {
    private Text() {}

    static byte[] encode(String text, String name) {
        if (text == null) return null;
        if (text.indexOf('\0') >= 0) {
            throw new IllegalArgumentException(name + " holds a NUL character");
        }
        if (!UTF_8.newEncoder().canEncode(text)) {
            throw new IllegalArgumentException(name + " holds half of a surrogate pair");
        }
        return (text + '\0').getBytes(UTF_8);
    }

    static String decode(byte[] bytes) {
        return bytes == null ? null : new String(bytes, UTF_8);
    }
}
