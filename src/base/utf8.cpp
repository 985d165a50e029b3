#include "base/utf8.hpp"

#include <array>
#include <bit>
#include <cstdint>

namespace rnnc {
namespace {

// Of the first character; 0 if it is malformed.
size_t character_length(std::string_view text) {
    const auto lead = static_cast<uint8_t>(text.front());
    const size_t length = std::countl_one(lead);
    if (length == 0) return 1;
    if (length == 1 || length > 4 || length > text.size()) return 0;
    uint32_t code = lead & (0x7FU >> length);
    for (const char next : text.substr(1, length - 1)) {
        if ((next & 0xC0) != 0x80) return 0;
        code = code << 6 | (next & 0x3F);
    }
    constexpr std::array<uint32_t, 3> least_for_length{0x80, 0x800, 0x10000};
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code < least_for_length.at(length - 2) || code > 0x10FFFF || surrogate ? 0 : length;
}

} // namespace

size_t valid_utf8_length(std::string_view text) {
    size_t valid = 0;
    while (valid < text.size()) {
        const size_t length = character_length(text.substr(valid));
        if (length == 0) break;
        valid += length;
    }
    return valid;
}

void replace_invalid_utf8(char *text) {
    while (*(text += valid_utf8_length(text)) != '\0') *text = '?';
}

} // namespace rnnc
