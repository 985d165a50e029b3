// from_chars and to_chars for floats, by way of strtod and snprintf. A module has no locale but
// C's.
#include "base/text.hpp"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>

namespace rnnc {
namespace {

template <class Number>
std::optional<Number> parse_with(Number (*convert)(const char *, char **), std::string_view view) {
    // Unlike from_chars, strtod takes blanks, a plus sign and hexadecimal digits.
    if (view.empty() || view.starts_with('+') ||
        view.find_first_of("xX \t\n\v\f\r") != std::string_view::npos)
        return std::nullopt;
    const std::string text(view);
    char *end = nullptr;
    errno = 0;
    const Number number = convert(text.c_str(), &end);
    // It reports a subnormal number as out of range too.
    const bool is_lost = errno == ERANGE && (number == 0 || std::isinf(number));
    return end == text.c_str() + text.size() && !is_lost ? std::optional(number) : std::nullopt;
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
    return parse_with(std::strtof, text);
}

template <>
std::optional<double> parse_number(std::string_view text) {
    return parse_with(std::strtod, text);
}

} // namespace rnnc
