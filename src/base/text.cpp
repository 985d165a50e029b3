#include "base/text.hpp"

#include <algorithm>

namespace rnnc {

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

std::string in_quotes(std::string_view text) {
    constexpr size_t longest = 300;
    std::string shown(text.substr(0, longest));
    std::ranges::replace_if(
        shown, [](unsigned char byte) { return byte < ' '; }, '?');
    return concat("\"", shown, text.size() > longest ? "...\"" : "\"");
}

std::string counted(int64_t count, std::string_view noun) {
    return concat(count, " ", noun, count == 1 ? "" : "s");
}

} // namespace rnnc
