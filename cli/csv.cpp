#include "csv.hpp"

#include "failure.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

namespace {

constexpr size_t npos = std::string_view::npos;

struct Line {
    size_t number;
    std::vector<std::string> cells;
};

std::string_view trimmed(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n\x1a";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

// From the last line that has any, since headings come first and may hold anything. A comma ranks
// low, as it may be a decimal mark.
char detect_delimiter(std::string_view text) {
    for (text = text.substr(0, text.find_last_not_of(" \t\r\n\x1a,;") + 1); !text.empty();) {
        const size_t start = text.find_last_of("\r\n") + 1;
        for (const char delimiter : {'\t', ';', '|', ',', ' '})
            if (trimmed(text.substr(start)).find(delimiter) != npos) return delimiter;
        text = text.substr(0, std::max<size_t>(start, 1) - 1);
    }
    return ',';
}

void trim_cells(std::vector<std::string> &cells) {
    for (std::string &cell : cells) cell = std::string(trimmed(cell));
    while (cells.size() > 1 && cells.back().empty()) cells.pop_back();
}

// Leaves out empty cells at the end of a line, and lines with nothing in them. A line of empty
// cells alone keeps one, unless only such lines follow. Quotes may hold anything.
std::vector<Line> split_lines(std::string_view text, char delimiter) {
    std::vector<Line> lines;
    Line line{1, {""}};
    bool in_quotes = false;
    size_t start = 0;
    for (size_t at = 0; at <= text.size(); ++at) {
        const char next = at < text.size() ? text[at] : '\n';
        if (next == '"' &&
            (in_quotes || trimmed(line.cells.back()).empty() || text[at - 1] == '"')) {
            in_quotes = !in_quotes;
        } else if (in_quotes || (next != delimiter && next != '\r' && next != '\n')) {
            line.cells.back() += next;
        } else if (next == delimiter) {
            if (delimiter != ' ' || !line.cells.back().empty()) line.cells.emplace_back();
        } else if (!text.substr(at).starts_with("\r\n")) {
            trim_cells(line.cells);
            if (!trimmed(text.substr(start, at - start)).empty()) lines.push_back(line);
            line = {line.number + 1, {""}};
            start = at + 1;
        }
    }
    if (in_quotes) fail("line ", line.number, " opens a quote that is never closed");
    while (!lines.empty() && lines.back().cells.back().empty()) lines.pop_back();
    return lines;
}

std::optional<double> as_number(std::string cell) {
    std::ranges::replace(cell, ',', '.');
    if (cell.starts_with("\u2212")) cell.replace(0, 3, "-");
    if (cell.starts_with('+') && !cell.starts_with("+-")) cell.erase(0, 1);
    const char *last = cell.data() + cell.size();
    double value = 0;
    const auto [end, error] = std::from_chars(cell.data(), last, value);
    return error == std::errc() && end == last ? std::optional(value) : std::nullopt;
}

// A mistyped or missing value in the first row must not pass for a heading.
bool is_meant_as_number(const std::string &cell) {
    constexpr std::array missing{"NA", "N/A", "#N/A", "#NAME?", "null", "NULL", "None", "-"};
    const size_t digit = cell.find_first_not_of("+-.");
    const bool is_sheet_error = cell.starts_with('#') && cell.ends_with('!');
    return as_number(cell) || is_sheet_error ||
           (digit != npos && std::isdigit(static_cast<uint8_t>(cell[digit])) != 0) ||
           std::ranges::count(missing, cell) != 0;
}

size_t count_headings(const std::vector<Line> &lines, const CsvOptions &options) {
    const auto first_data = std::ranges::find_if(lines, [&](const Line &line) {
        if (options.skip_lines) return line.number > *options.skip_lines;
        const std::string &first = line.cells.front();
        const bool is_comment = first == "#" || first.starts_with("# ");
        return !is_comment && std::ranges::any_of(line.cells, is_meant_as_number);
    });
    if (first_data == lines.end()) fail("it holds no numbers");
    return first_data - lines.begin();
}

// pandas heads unnamed columns with 0, 1, 2 and so on.
bool counts_columns_above_fractions(std::span<const Line> data) {
    for (size_t column = 0; column < data.front().cells.size(); ++column)
        if (data.front().cells[column] != std::to_string(column)) return false;
    return std::ranges::any_of(data, [](const Line &line) {
        return std::ranges::any_of(
            line.cells, [](const std::string &cell) { return cell.find_first_of(".,eE") != npos; });
    });
}

// Such as "id,2020,2021", of which --columns might keep the numbers alone.
bool has_words_above_numbers(std::span<const Line> data) {
    for (size_t column = 0; column < std::min(data.front().cells.size(), data.back().cells.size());
         ++column)
        if (!is_meant_as_number(data.front().cells[column]) &&
            is_meant_as_number(data.back().cells[column]))
            return true;
    return false;
}

void refuse_possible_heading(std::span<const Line> data, const CsvOptions &options) {
    const size_t number = data.front().number;
    if (counts_columns_above_fractions(data) ||
        (!options.columns.empty() && has_words_above_numbers(data)))
        fail("line ", number, " may be a heading or data; pass --skip-lines ", number,
             " to skip it, or --skip-lines ", number - 1, " to read it");
}

size_t find_column(const std::string &name, std::span<const Line> headings) {
    size_t number = 0;
    const char *last = name.data() + name.size();
    const bool is_number = std::from_chars(name.data(), last, number).ptr == last && number != 0;
    const std::span<const std::string> names =
        headings.empty() ? std::span<const std::string>() : headings.back().cells;
    const size_t named = std::ranges::find(names, name) - names.begin();
    if (std::ranges::count(names, name) > 1)
        fail("several columns are named \"", name, "\"; give its number");
    if (named == names.size() && !is_number)
        fail("--columns has \"", name, "\", which is neither a heading nor a number from 1");
    if (named == names.size()) return number - 1;
    if (is_number && number <= names.size() && named != number - 1)
        fail("--columns has \"", name,
             "\", which is one column's heading and another's number; rename the headings");
    return named;
}

void keep_columns(std::span<Line> data, std::span<const Line> headings,
                  const std::vector<std::string> &names) {
    std::vector<size_t> columns;
    columns.reserve(names.size());
    for (const std::string &name : names) columns.push_back(find_column(name, headings));
    for (Line &line : data) {
        std::vector<std::string> kept;
        for (const size_t column : columns) {
            if (column >= line.cells.size())
                fail("line ", line.number, " has no column ", column + 1);
            kept.push_back(line.cells[column]);
        }
        line.cells = std::move(kept);
    }
}

// As "1,234" may, but not "0,123" or "1,23".
bool may_be_grouped(std::string_view number) {
    number.remove_prefix(number.starts_with('-') || number.starts_with('+') ? 1 : 0);
    const size_t comma = number.find(',');
    return comma >= 1 && comma <= 3 && number.size() == comma + 4 && number.front() != '0';
}

// A comma in a number is a decimal mark only if the file shows that it cannot group thousands.
void check_decimal_marks(std::span<const Line> data) {
    std::optional<std::pair<size_t, std::string>> comma;
    bool has_point = false;
    bool is_decimal = false;
    for (const Line &line : data) {
        for (const std::string &cell : line.cells) {
            has_point |= cell.find('.') != npos;
            if (cell.find(',') == npos) continue;
            if (!comma) comma = {line.number, cell};
            is_decimal |= !may_be_grouped(cell);
        }
    }
    if (comma && (has_point || !is_decimal))
        fail("line ", comma->first, " has \"", comma->second.substr(0, 40),
             "\", whose comma may group thousands; save the numbers with a decimal point and no "
             "grouping");
}

} // namespace

std::vector<CsvRow> parse_csv(std::string_view text, const CsvOptions &options) {
    if (text.starts_with("PK\3\4"))
        fail("it is a zip archive, such as .npz or .xlsx; save it as .npy or CSV");
    if (text.find('\0') != npos)
        fail("it is neither .npy nor UTF-8 text; save it as \"CSV UTF-8\"");
    if (text.starts_with("\uFEFF")) text.remove_prefix(3);

    std::vector<Line> lines = split_lines(text, options.delimiter.value_or(detect_delimiter(text)));
    const std::span<Line> headings = std::span(lines).first(count_headings(lines, options));
    const std::span<Line> data = std::span(lines).subspan(headings.size());
    if (!options.skip_lines && !options.caller_counts_lines) refuse_possible_heading(data, options);
    if (!options.columns.empty()) keep_columns(data, headings, options.columns);

    std::vector<CsvRow> rows;
    for (const Line &line : data) {
        CsvRow &row = rows.emplace_back(CsvRow{line.number, {}});
        for (const std::string &cell : line.cells) {
            const std::optional<double> value = as_number(cell);
            if (!value)
                fail("line ", line.number, " has \"", cell.substr(0, 40), "\" for its value ",
                     row.values.size() + 1,
                     "; expected a number (--columns and --skip-lines choose what is read)");
            row.values.push_back(*value);
        }
    }
    check_decimal_marks(data);
    return rows;
}
