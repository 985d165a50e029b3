// from_chars and to_chars for floats. A module has no locale but C's.
#include "base/text.hpp"
#include "os/emscripten/decimal.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>

namespace rnnc {
namespace {

// The words that from_chars takes: "inf", "infinity", "nan" and "nan(ANY_NAME)", in either case.
std::optional<double> parse_word(std::string_view text) {
    const double sign = text.starts_with('-') ? -1 : 1;
    std::string word(text.substr(sign < 0 ? 1 : 0));
    for (char &letter : word) letter = static_cast<char>(std::tolower(letter));
    if (word == "inf" || word == "infinity") return sign * INFINITY;
    const size_t past_name = word.find_first_not_of("0123456789_abcdefghijklmnopqrstuvwxyz", 4);
    if (word == "nan" ||
        (word.starts_with("nan(") && word.ends_with(')') && past_name == word.size() - 1))
        return std::copysign(NAN, sign);
    return std::nullopt;
}

template <class Number>
std::optional<Number> parse_as(std::string_view text) {
    const auto [length, value, is_lost] = read_decimal<Number>(text);
    if (length == 0) return std::optional<Number>(parse_word(text));
    if (length != text.size() || is_lost) return std::nullopt;
    return static_cast<Number>(value);
}

// As to_chars does: the fewest digits that read back as the number, in the shorter notation.
template <class Number>
void append_shortest(std::string &text, Number number) {
    std::array<char, 32> scientific{};
    int length = 0;
    int decimals = 0;
    for (; decimals < std::numeric_limits<Number>::max_digits10; ++decimals) {
        length = std::snprintf(scientific.data(), scientific.size(), "%.*e", decimals, number);
        if (!std::isfinite(number) || parse_number<Number>(scientific.data()) == number) break;
    }
    const char *letter = std::strchr(scientific.data(), 'e');
    const auto exponent = static_cast<int>(letter ? std::strtol(letter + 1, nullptr, 10) : 0);
    std::array<char, 32> fixed{};
    const int fixed_length =
        std::snprintf(fixed.data(), fixed.size(), "%.*f", std::max(decimals - exponent, 0), number);
    text += fixed_length <= length ? fixed.data() : scientific.data();
}

} // namespace

template <>
void append(std::string &text, const float &part) {
    append_shortest(text, part);
}

template <>
void append(std::string &text, const double &part) {
    append_shortest(text, part);
}

template <>
std::optional<float> parse_number(std::string_view text) {
    return parse_as<float>(text);
}

template <>
std::optional<double> parse_number(std::string_view text) {
    return parse_as<double>(text);
}

} // namespace rnnc

// The link puts it in place of strtod, whose one caller is the reader of JSON. That has checked the
// text, and reads no errno.
// NOLINTNEXTLINE(*-reserved-identifier, cert-dcl*, *-identifier-naming)
extern "C" double __wrap_strtod(const char *text, char **end) {
    const rnnc::Decimal decimal = rnnc::read_decimal<double>(text);
    if (end != nullptr) *end = const_cast<char *>(text) + decimal.length; // NOLINT(*-const-cast)
    return decimal.value;
}
