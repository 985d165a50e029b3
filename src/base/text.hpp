// Builds and splits text without streams, so that the host's locale cannot change a number.
#pragma once

#include <array>
#include <charconv>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace rnnc {

template <class Part>
void append(std::string &text, const Part &part) {
    if constexpr (std::is_arithmetic_v<Part>) {
        std::array<char, 32> digits{};
        const char *end = std::to_chars(digits.data(), digits.data() + digits.size(), part).ptr;
        text.append(digits.data(), end - digits.data());
    } else {
        text += part;
    }
}

#ifdef __EMSCRIPTEN__
// Its to_chars has 110 KB of tables for floats, so these are in os/emscripten.
template <>
void append(std::string &text, const float &part);
template <>
void append(std::string &text, const double &part);
#endif

// Refers to anything that can be appended. The library has hundreds of messages, and so they share
// the code that builds a string and cleans up after it.
struct TextPart {
    TextPart(const char *letters)
        : part(letters), append_to([](std::string &text, const void *own) {
              text += static_cast<const char *>(own);
          }) {}
    template <class Part>
    requires(!std::is_convertible_v<const Part &, const char *>) TextPart(const Part &given)
        : part(&given), append_to([](std::string &text, const void *own) {
              append(text, *static_cast<const Part *>(own));
          }) {}

    const void *part;
    void (*append_to)(std::string &text, const void *part);
};

std::string concat_parts(std::initializer_list<TextPart> parts);

template <class... Parts>
std::string concat(const Parts &...parts) {
    return concat_parts({parts...});
}

template <class Range>
std::string join(const Range &parts, std::string_view separator) {
    std::string text;
    std::string_view between;
    for (const auto &part : parts) {
        text += between;
        append(text, part);
        between = separator;
    }
    return text;
}

// "[2, 3]"
template <class Range>
std::string shape_text(const Range &shape) {
    return concat("[", join(shape, ", "), "]");
}

// Empty unless the whole text is one number.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
    Number number{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    const bool is_whole = error == std::errc() && end == text.data() + text.size();
    return is_whole ? std::optional(number) : std::nullopt;
}

#ifdef __EMSCRIPTEN__
// Its from_chars reads no floats, so these are in os/emscripten.
template <>
std::optional<float> parse_number(std::string_view text);
template <>
std::optional<double> parse_number(std::string_view text);
#endif

// The pieces between separators, without the blanks around them.
std::vector<std::string_view> split(std::string_view text, char separator);

// Foreign text for people, as write_escaped shows it, in at most this many bytes.
std::string escaped(std::string_view text, size_t longest = 1 << 16);

// The same for a message: shorter, and in quotes.
std::string in_quotes(std::string_view text);

// "1 row", "2 rows"
std::string counted(int64_t count, std::string_view noun);

// How many leading bytes are well-formed UTF-8.
size_t valid_utf8_length(std::string_view text);

// Copies text so that it can neither steer a terminal nor hide anything: control characters,
// invisible ones and bytes that are not UTF-8 become escapes such as \x1b and \u202e. Text that
// does not fit is cut between characters and ends in "...". Returns the length, and allocates
// nothing.
size_t write_escaped(std::string_view text, std::span<char> into);

} // namespace rnnc
