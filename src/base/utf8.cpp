#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstdio>

namespace rnnc {
namespace {

struct Character {
    uint32_t code;
    size_t length; // 0 if it is malformed; the code is then its first byte
};

Character first_character(std::string_view text) {
    const auto lead = static_cast<uint8_t>(text.front());
    const Character malformed{lead, 0};
    const size_t length = std::countl_one(lead);
    if (length == 0) return {lead, 1};
    if (length == 1 || length > 4 || length > text.size()) return malformed;
    uint32_t code = lead & (0x7FU >> length);
    for (const char next : text.substr(1, length - 1)) {
        if ((next & 0xC0) != 0x80) return malformed;
        code = code << 6 | (next & 0x3F);
    }
    constexpr std::array<uint32_t, 3> least_for_length{0x80, 0x800, 0x10000};
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    if (code < least_for_length.at(length - 2) || code > 0x10FFFF || surrogate) return malformed;
    return {code, length};
}

// Unicode's controls, its line and paragraph separators, and the format characters and fillers that
// leave no mark of their own.
bool is_invisible(uint32_t code) {
    constexpr auto ranges = std::to_array<std::pair<uint32_t, uint32_t>>({{0x00, 0x1F},
                                                                          {0x7F, 0x9F},
                                                                          {0xAD, 0xAD},
                                                                          {0x34F, 0x34F},
                                                                          {0x61C, 0x61C},
                                                                          {0x115F, 0x1160},
                                                                          {0x17B4, 0x17B5},
                                                                          {0x180E, 0x180E},
                                                                          {0x200B, 0x200F},
                                                                          {0x2028, 0x202E},
                                                                          {0x2060, 0x206F},
                                                                          {0x3164, 0x3164},
                                                                          {0xFEFF, 0xFEFF},
                                                                          {0xFFA0, 0xFFA0},
                                                                          {0xFFF0, 0xFFFB},
                                                                          {0x13430, 0x1343F},
                                                                          {0x1BCA0, 0x1BCA3},
                                                                          {0x1D173, 0x1D17A},
                                                                          {0xE0000, 0xE00FF}});
    return std::ranges::any_of(
        ranges, [&](const auto &range) { return code >= range.first && code <= range.second; });
}

std::string_view escape_of(const Character &character, std::span<char> room) {
    const bool is_byte = character.length <= 1;
    const bool is_wide = character.code > 0xFFFF;
    const char letter = is_byte ? 'x' : is_wide ? 'U' : 'u';
    const int digits = is_byte ? 2 : is_wide ? 8 : 4;
    const int length =
        std::snprintf(room.data(), room.size(), "\\%c%0*x", letter, digits, character.code);
    return {room.data(), static_cast<size_t>(length)};
}

} // namespace

size_t valid_utf8_length(std::string_view text) {
    size_t valid = 0;
    while (valid < text.size()) {
        const size_t length = first_character(text.substr(valid)).length;
        if (length == 0) break;
        valid += length;
    }
    return valid;
}

size_t write_escaped(std::string_view text, std::span<char> into) {
    constexpr std::string_view ellipsis = "...";
    size_t length = 0;
    size_t last_cut = 0; // the last end of a character that leaves room for the ellipsis
    while (!text.empty()) {
        const Character character = first_character(text);
        std::array<char, 16> room{};
        const std::string_view shown = character.length == 0 || is_invisible(character.code)
                                           ? escape_of(character, room)
                                           : text.substr(0, character.length);
        if (shown.size() > into.size() - length)
            return last_cut + ellipsis.copy(into.data() + last_cut, into.size() - last_cut);
        length += shown.copy(into.data() + length, shown.size());
        if (length + ellipsis.size() <= into.size()) last_cut = length;
        text.remove_prefix(std::max<size_t>(character.length, 1));
    }
    return length;
}

} // namespace rnnc
