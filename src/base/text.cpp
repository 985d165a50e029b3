#include "base/text.hpp"

#include <algorithm>

namespace rnnc {

std::string concat_parts(std::initializer_list<TextPart> parts) {
    std::string text;
    for (const TextPart &each : parts) each.append_to(text, each.part);
    return text;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    constexpr std::string_view blanks = " \t\r\n";
    std::vector<std::string_view> pieces;
    for (size_t start = 0; start <= text.size();) {
        const size_t end = std::min(text.find(separator, start), text.size());
        std::string_view piece = text.substr(start, end - start);
        piece.remove_prefix(std::min(piece.find_first_not_of(blanks), piece.size()));
        pieces.push_back(piece.substr(0, piece.find_last_not_of(blanks) + 1));
        start = end + 1;
    }
    return pieces;
}

std::string escaped(std::string_view text, size_t longest) {
    constexpr size_t most_per_byte = 4;
    std::string shown(std::min(longest, text.size() * most_per_byte), '\0');
    shown.resize(write_escaped(text, shown));
    return shown;
}

std::string in_quotes(std::string_view text) {
    constexpr size_t longest = 303;
    return concat("\"", escaped(text, longest), "\"");
}

std::string counted(int64_t count, std::string_view noun) {
    return concat(count, " ", noun, count == 1 ? "" : "s");
}

} // namespace rnnc
