#include "csv_heading.hpp"

#include "failure.hpp"

#include <algorithm>
#include <array>

namespace {

bool has_values(const Line &line) { return line.width() != 0; }

bool holds_number(const Line &line) {
    return std::ranges::any_of(line.cells,
                               [](const Cell &cell) { return cell.number().has_value(); });
}

bool looks_like_data(const Line &line) {
    const std::span cells = std::span(line.cells).first(line.width());
    // Such as "lost,lost", or the same after a date. Names would differ.
    const std::span values = cells.subspan(cells.size() > 2 ? 1 : 0);
    const bool repeats_one_word =
        values.size() > 1 &&
        std::ranges::count(values, values[0].text(), &Cell::text) == std::ssize(values);
    return repeats_one_word || std::ranges::any_of(cells, &Cell::is_meant_as_number);
}

// R's write.table quotes the names and the row names, and gives the row names no heading.
bool lacks_cell_for_row_names(const Line &names, const Line &data) {
    return !names.cells.empty() && names.cells.size() + 1 == data.cells.size() &&
           std::ranges::all_of(names.cells, &Cell::is_quoted) && data.cells.front().is_quoted() &&
           !std::ranges::all_of(data.cells, &Cell::is_quoted);
}

bool has_name_for_each_column(const Line &line, const Line &data) {
    return (line.width() >= data.width() && line.width() <= data.cells.size()) ||
           lacks_cell_for_row_names(line, data);
}

std::optional<size_t> as_column_number(const std::string &name) {
    const std::optional<size_t> number = rnnc::parse_number<size_t>(name);
    return number == 0 ? std::nullopt : number;
}

// Letter case counts only where it tells columns apart.
std::vector<size_t> columns_named(std::string_view name, const Line &names) {
    std::vector<size_t> exact;
    std::vector<size_t> similar;
    for (size_t column = 0; column < names.cells.size(); ++column) {
        const std::string_view text = names.cells[column].text();
        const bool follows_hash = column == 0 && text.starts_with('#') && text.substr(1) == name;
        if (text == name || names.cells[column].name() == name) exact.push_back(column);
        if (follows_hash || equal_but_for_case(text, name)) similar.push_back(column);
    }
    return exact.empty() ? similar : exact;
}

Line as_names(const Line &line) { return line.is_comment ? uncommented(line) : line; }

// The line that has all the names of --columns. A comment counts only if no other line has them.
std::optional<size_t> find_by_names(std::span<const Line> lines, const CsvOptions &options) {
    std::vector<std::string> words = options.columns;
    std::erase_if(words,
                  [](const std::string &name) { return as_column_number(name).has_value(); });
    std::optional<size_t> found;
    for (size_t at = 0; at < lines.size() && !words.empty(); ++at) {
        const Line names = as_names(lines[at]);
        const auto is_there = [&](const auto &word) { return !columns_named(word, names).empty(); };
        if (std::ranges::all_of(words, is_there)) {
            found = at;
            if (!names.is_comment) break;
        }
        const bool is_skipped = names.is_comment || names.number <= options.skip_lines.value_or(0);
        if (found && !is_skipped && looks_like_data(names)) break;
    }
    return found;
}

// Without names to look for, the heading is the first line of words as wide as the data. Lines of
// another width are titles, and so are those that a blank line parts from a later heading.
Heading find_by_shape(std::span<const Line> lines, CsvContent content) {
    const size_t first_number = std::ranges::find_if(lines, looks_like_data) - lines.begin();
    if (first_number == lines.size()) fail("it holds no numbers");
    const Line &data = lines[first_number];
    // A line of token ids may have any length, so no width marks a title or a heading among them.
    const auto has_other_width = [&](const Line &line) {
        return !line.cells.empty() && line.cells.size() != data.cells.size();
    };
    const bool has_any_width = content == CsvContent::token_lines &&
                               std::ranges::any_of(lines.subspan(first_number), has_other_width);
    Heading heading;
    bool has_doubt = false; // a line since the last title may be a step with missing values
    for (size_t at = 0; at < first_number; ++at) {
        const Line &line = lines[at];
        if (content == CsvContent::counted && line.has_only_empty_cells()) {
            heading = {.first_data = at + 1}; // a spreadsheet's empty row below a title
            continue;
        }
        if (line.cells.empty()) continue;
        const bool may_start = !heading.names || lines[at - 1].is_blank();
        if (may_start && !has_any_width && has_name_for_each_column(line, data)) {
            heading.names = line;
            heading.first_data = at + 1;
            has_doubt = false;
        } else if (heading.names || content == CsvContent::token_lines || !has_other_width(line)) {
            has_doubt = true;
        } else if (!has_doubt) {
            heading.first_data = at + 1;
        }
    }
    return heading;
}

// pandas heads unnamed columns with 0, 1, 2 and so on.
bool counts_the_columns(std::span<const Line> data) {
    const Line &first = data.front();
    for (size_t column = 0; column < first.width(); ++column)
        if (first.cells[column].text() != std::to_string(column)) return false;
    const auto has_fraction = [](const Cell &cell) {
        return cell.text().find_first_of(".,eE") != std::string_view::npos;
    };
    return std::ranges::any_of(
        data, [&](const Line &line) { return std::ranges::any_of(line.cells, has_fraction); });
}

// Such as "id,2020,2021", of which --columns might keep the numbers alone.
bool has_words_above_numbers(std::span<const Line> data) {
    for (size_t column = 0; column < std::min(data.front().width(), data.back().width()); ++column)
        if (!data.front().cells[column].is_meant_as_number() &&
            data.back().cells[column].is_meant_as_number())
            return true;
    return false;
}

// Such as pandas' index, whose heading is empty and which counts the rows.
bool has_row_names(const Line &names, std::span<const Line> data) {
    if (names.width() < 2 || !names.cells.front().empty()) return false;
    double previous = -1;
    for (const Line &line : data) {
        if (!has_values(line)) continue;
        const std::optional<double> index = line.cells.front().number();
        const bool counts = index && (previous < 0 ? *index >= 0 : *index == previous + 1) &&
                            rnnc::parse_number<size_t>(line.cells.front().text());
        if (!counts && !(names.cells.front().is_quoted() && line.cells.front().is_quoted()))
            return false;
        previous = index.value_or(-1);
    }
    return true;
}

// Such as "True" or "USD 5", which a user may well mean as input.
bool stands_for_number(const Cell &cell) {
    constexpr std::array truths{"true", "false", "yes", "no", "on", "off", "t", "f", "y", "n"};
    return cell.is_meant_as_number() ||
           cell.text().find_first_of("0123456789") != std::string_view::npos ||
           std::ranges::any_of(truths,
                               [&](auto word) { return equal_but_for_case(cell.text(), word); });
}

// A named column with words on every line, such as remarks, cannot be input. Returns the others, or
// none if there is no such column.
std::vector<size_t> columns_without_words(const Line &names, size_t first,
                                          std::span<const Line> data) {
    std::vector<size_t> columns;
    for (size_t column = first; column < names.width(); ++column) {
        const auto has_word = [&](const Line &line) {
            return !has_values(line) || (column < line.width() && !line.cells[column].empty() &&
                                         !stands_for_number(line.cells[column]));
        };
        if (!std::ranges::all_of(data, has_word)) columns.push_back(column);
    }
    return first + columns.size() < names.width() ? columns : std::vector<size_t>();
}

Heading locate_heading(std::span<const Line> lines, const CsvOptions &options, CsvContent content) {
    Heading heading;
    if (const std::optional<size_t> named = find_by_names(lines, options)) {
        heading.names = as_names(lines[*named]);
        heading.first_data = *named + 1;
    } else if (!options.skip_lines) {
        return find_by_shape(lines, content);
    }
    const bool is_found = heading.names.has_value();
    for (size_t at = 0; at < lines.size() && lines[at].number <= options.skip_lines.value_or(0);
         ++at) {
        if (!is_found && has_values(lines[at])) heading.names = lines[at];
        heading.first_data = std::max(heading.first_data, at + 1);
    }
    return heading;
}

// Names in the middle of a file, as where two were joined, must not hide the numbers above them.
void refuse_numbers_above(std::span<const Line> lines, const Line &names,
                          std::span<const size_t> columns, size_t skipped) {
    for (const Line &line : lines) {
        if (line.number <= skipped || line.number >= names.number) continue;
        const auto is_number = [&](size_t column) {
            return column < line.cells.size() && line.cells[column].number();
        };
        if (line.cells.size() == names.cells.size() && std::ranges::all_of(columns, is_number))
            fail("line ", line.number, " has numbers above the heading on line ", names.number,
                 "; if they are no data, pass `--skip-lines ", names.number, "`");
    }
}

} // namespace

size_t Heading::find(const std::string &name, const char *flag) const {
    const std::optional<size_t> number = as_column_number(name);
    const std::vector<size_t> named = names ? columns_named(name, *names) : std::vector<size_t>();
    if (named.size() > 1)
        fail("several columns are named ", in_quotes(name), "; give its number, such as ",
             named.front() + 1);
    if (named.empty() && !number)
        fail(flag, " has ", in_quotes(name), ", which is neither a heading nor a number from 1",
             names ? "; the heading is " + in_quotes(names->text) : "");
    if (named.empty()) return *number - 1;
    if (number && names && *number <= names->cells.size() && named.front() != *number - 1)
        fail(flag, " has ", in_quotes(name),
             ", which is one column's heading and another's number; rename the headings");
    return named.front();
}

std::string Heading::name_of(size_t column) const {
    const std::string name =
        names && column < names->cells.size() ? names->cells[column].name() : "";
    const bool is_own = names && !name.empty() && columns_named(name, *names).size() == 1;
    return is_own ? name : std::to_string(column + 1);
}

Heading find_heading(std::span<const Line> lines, const CsvOptions &options, CsvContent content) {
    Heading heading = locate_heading(lines, options, content);
    const std::span<const Line> below = lines.subspan(heading.first_data);
    const std::span<const Line> data(std::ranges::find_if(below, has_values), below.end());
    if (data.empty()) fail("it holds no numbers");
    const auto numbers = std::ranges::find_if(data, holds_number);

    const bool lacks_cell = heading.names && numbers != data.end() &&
                            lacks_cell_for_row_names(*heading.names, *numbers);
    if (lacks_cell) heading.names->cells.insert(heading.names->cells.begin(), Cell{"\"\""});
    heading.has_row_names = heading.names && has_row_names(*heading.names, data);
    for (const std::string &name : options.columns) {
        heading.columns.push_back(heading.find(name, "--columns"));
        heading.columns_are_named |= heading.names && !columns_named(name, *heading.names).empty();
    }

    if (heading.names && heading.columns_are_named)
        refuse_numbers_above(lines.first(heading.first_data), *heading.names, heading.columns,
                             options.skip_lines.value_or(0));
    if (heading.names && options.columns.empty()) {
        heading.columns =
            columns_without_words(*heading.names, heading.has_row_names ? 1 : 0, data);
        heading.columns_are_named = !heading.columns.empty();
    }
    const bool may_lack_heading =
        !heading.names && !options.skip_lines && content != CsvContent::counted;
    if (may_lack_heading &&
        (counts_the_columns(data) || (!options.columns.empty() && has_words_above_numbers(data))))
        fail("line ", data.front().number, " may be a heading or data; pass `--skip-lines ",
             data.front().number, "` to skip it, or `--skip-lines ", data.front().number - 1,
             "` to read it");
    return heading;
}
