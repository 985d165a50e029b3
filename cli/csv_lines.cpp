#include "csv_lines.hpp"

#include "failure.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

namespace {

constexpr std::string_view blanks = " \t\r\n\x1a";

std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Leaves out signs, brackets, currencies and the like, also those of Latin-1 and U+2000 to U+2FFF.
std::string_view after_symbols(std::string_view text) {
    while (!text.empty()) {
        const auto lead = static_cast<uint8_t>(text.front());
        size_t length = lead < 0x80 && std::isalnum(lead) == 0 ? 1 : 0;
        if (lead == 0xC2) length = 2;
        if (lead == 0xE2 || text.starts_with("\uFEFF")) length = 3;
        if (length == 0) break;
        text.remove_prefix(std::min(length, text.size()));
    }
    return text;
}

bool starts_with_digit(std::string_view text) {
    text = after_symbols(text);
    const std::string_view first = text.substr(0, 3);
    return !text.empty() && (is_digit(text.front()) || (first >= "\uFF10" && first <= "\uFF19"));
}

// Excel's "sep=;" is one too.
bool is_comment(std::string_view line) {
    line = trimmed(line);
    return line == "#" || line.starts_with("# ") || (line.starts_with("sep=") && line.size() <= 5);
}

// A comma ranks low, as it may be a decimal mark.
std::optional<char> delimiter_in(std::string_view line) {
    std::string unquoted;
    bool in_quotes = false;
    for (const char letter : trimmed(line)) {
        in_quotes ^= letter == '"';
        if (!in_quotes) unquoted += letter;
    }
    for (const char delimiter : {'\t', ';', '|', ',', ' '})
        if (unquoted.find(delimiter) != std::string::npos) return delimiter;
    return std::nullopt;
}

// Takes one line from the front of the text, up to its line end.
std::vector<Cell> take_cells(std::string_view &text, char delimiter, size_t number) {
    std::vector<Cell> cells;
    size_t start = 0;
    bool has_begun = false;
    bool is_quoted = false;
    bool in_quotes = false;
    for (size_t at = 0; at <= text.size(); ++at) {
        const char next = at < text.size() ? text[at] : '\n';
        const bool ends_line = next == '\r' || next == '\n';
        if (next == '"' && (is_quoted || !has_begun)) is_quoted = true, in_quotes = !in_quotes;
        has_begun |= blanks.find(next) == std::string_view::npos;
        if (in_quotes || (next != delimiter && !ends_line)) continue;
        if (delimiter != ' ' || has_begun)
            cells.push_back({trimmed(text.substr(start, at - start))});
        if (ends_line) {
            text.remove_prefix(at);
            return cells;
        }
        start = at + 1;
        has_begun = is_quoted = false;
    }
    fail("line ", number, " opens a quote that is never closed");
}

// Two stray quotes, such as ditto marks, would make one cell of all the lines between them.
void refuse_swallowed_lines(const Line &line, char delimiter) {
    for (const Cell &cell : line.cells) {
        const size_t line_end = cell.written.find_first_of("\r\n");
        if (line_end == std::string_view::npos || line.cells.size() == 1) continue;
        const std::string_view rest = cell.written.substr(line_end);
        if (std::ranges::count(rest, delimiter) + 1 >= std::ssize(line.cells) &&
            std::ranges::any_of(rnnc::split(rest, delimiter), [](std::string_view part) {
                return Cell{part}.number().has_value();
            }))
            fail("line ", line.number, " opens a quote that takes in the next line's numbers");
    }
}

// Python's csv module ends lines with the first of these on Windows, unless told not to.
void take_line_end(std::string_view &text) {
    for (const std::string_view end : {"\r\r\n", "\r\n", "\r", "\n"})
        if (text.starts_with(end)) return text.remove_prefix(end.size());
}

} // namespace

std::string_view Cell::text() const {
    return is_quoted() ? trimmed(written.substr(1, written.size() - 2)) : written;
}

std::string Cell::name() const {
    std::string own(text());
    for (size_t at = 0; is_quoted() && (at = own.find("\"\"", at)) != std::string::npos; ++at)
        own.erase(at, 1);
    return rnnc::escaped(own);
}

std::optional<double> Cell::number() const {
    if (const auto plain = rnnc::parse_number<double>(text())) return plain;
    std::string digits(text());
    std::ranges::replace(digits, ',', '.');
    if (digits.starts_with("\u2212")) digits.replace(0, 3, "-");
    if (digits.starts_with('+') && !digits.starts_with("+-")) digits.erase(0, 1);
    return rnnc::parse_number<double>(digits);
}

bool Cell::is_meant_as_number() const {
    constexpr std::array missing{"na",   "n/a",   "n.a.",  "#n/a",    "<na>",      "n/d",
                                 "n.d.", "null",  "nil",   "none",    "missing",   "\\n",
                                 "unk",  "<unk>", "[unk]", "unknown", "undefined", "#name?"};
    const std::string_view cell = text();
    if (cell.empty() || cell == "#" || cell == "%" || cell == "Na") return false; // usual headings
    const bool is_sheet_error = cell.starts_with('#') && cell.ends_with('!');
    return after_symbols(cell).empty() || starts_with_digit(cell) || is_sheet_error || number() ||
           std::ranges::any_of(missing, [&](auto mark) { return equal_but_for_case(cell, mark); });
}

size_t Line::width() const {
    size_t count = cells.size();
    while (count > 0 && cells[count - 1].empty()) --count;
    return count;
}

// The last lines vote, since headings come first and may hold anything. Words with spaces between
// them have no vote, so that a single column keeps its heading in one piece.
char detect_delimiter(std::string_view text) {
    constexpr size_t most_votes = 9;
    std::string votes;
    for (text = trimmed(text); !text.empty() && votes.size() < most_votes;) {
        const size_t start = text.find_last_of("\r\n") + 1;
        const std::string_view line = text.substr(start);
        const std::optional<char> delimiter = delimiter_in(line);
        const size_t last_word = trimmed(line).find_last_of(' ') + 1;
        const bool has_number =
            delimiter == ' '
                ? starts_with_digit(line) || Cell{trimmed(line).substr(last_word)}.number()
                : votes.empty() || std::ranges::any_of(line, is_digit);
        if (delimiter && has_number && !is_comment(line)) votes += *delimiter;
        text = text.substr(0, std::max<size_t>(start, 1) - 1);
    }
    const auto count = [&](char delimiter) { return std::ranges::count(votes, delimiter); };
    return votes.empty() ? ',' : std::ranges::max(votes, {}, count);
}

std::vector<Line> split_lines(std::string_view text, char delimiter) {
    std::vector<Line> lines;
    for (size_t number = 1; !text.empty(); ++number, take_line_end(text)) {
        const std::string_view rest = text;
        const std::string_view first = text.substr(0, text.find_first_of("\r\n"));
        Line &line = lines.emplace_back(Line{number, first, is_comment(first), {}});
        const bool has_tabs = delimiter == '\t' && first.find('\t') != std::string_view::npos;
        if (line.is_comment || (trimmed(first).empty() && !has_tabs)) {
            text.remove_prefix(first.size());
            continue;
        }
        line.cells = take_cells(text, delimiter, number);
        line.text = rest.substr(0, rest.size() - text.size());
        if (line.text.size() == first.size()) continue;
        refuse_swallowed_lines(line, delimiter);
        number += std::ranges::count(line.text, '\n');
    }
    while (!lines.empty() && lines.back().is_blank()) lines.pop_back();
    return lines;
}

// Its delimiter need not be that of the numbers.
Line uncommented(const Line &comment) {
    std::string_view names = trimmed(comment.text).substr(1);
    Line line{comment.number, comment.text, true, {}};
    if (std::ranges::count(names, '"') % 2 == 0)
        line.cells = take_cells(names, delimiter_in(names).value_or(','), comment.number);
    return line;
}

bool equal_but_for_case(std::string_view first, std::string_view second) {
    const auto lower = [](unsigned char letter) { return std::tolower(letter); };
    return std::ranges::equal(first, second, {}, lower, lower);
}
