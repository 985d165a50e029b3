#include "csv.hpp"

#include "csv_heading.hpp"
#include "failure.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace {

constexpr const char *grouping_advice = "; save the numbers with a decimal point and no grouping";

// Such as "1,234.5", "1.234,5" or "1 234", but no date.
bool has_grouped_digits(std::string_view cell) {
    const size_t mark = cell.find_first_not_of("+-0123456789");
    const size_t group = cell.find_first_of("0123456789", mark);
    return cell.find_first_not_of("+-0123456789.,' \u00A0\u202F") == std::string_view::npos &&
           mark != 0 && group != std::string_view::npos &&
           std::min(cell.find_first_not_of("0123456789", group), cell.size()) == group + 3;
}

// As "1,234" may, but not "0,123" or "1,23".
bool may_be_grouped(std::string_view number) {
    number.remove_prefix(number.starts_with('-') || number.starts_with('+') ? 1 : 0);
    const size_t comma = number.find(',');
    return comma >= 1 && comma <= 3 && number.size() == comma + 4 && number.front() != '0';
}

// A comma in a number is a decimal mark only if the file shows that it cannot group thousands.
class DecimalMarks {
public:
    void note(size_t line, std::string_view number) {
        has_point_ |= number.find('.') != std::string_view::npos;
        if (number.find(',') == std::string_view::npos) return;
        if (first_comma_.empty()) first_comma_ = number, its_line_ = line;
        is_decimal_ |= !may_be_grouped(number);
    }

    void check() const {
        if (!first_comma_.empty() && (has_point_ || !is_decimal_))
            fail("line ", its_line_, " has ", in_quotes(first_comma_),
                 ", whose comma may group thousands", grouping_advice);
    }

private:
    std::string_view first_comma_;
    size_t its_line_ = 0;
    bool has_point_ = false;
    bool is_decimal_ = false;
};

bool names_a_summary(const Cell &cell) {
    constexpr std::array words{"total", "totals", "subtotal", "grand total",
                               "sum",   "mean",   "average"};
    const std::string_view text = cell.text().substr(0, cell.text().find(':'));
    return std::ranges::any_of(words, [&](auto word) { return equal_but_for_case(text, word); });
}

// Reads the lines below the heading. Each of them gives a row or a refusal, unless it is certain
// that it holds no step.
class TableReader {
public:
    TableReader(std::span<const Line> lines, const Heading &heading, const CsvOptions &options,
                CsvContent content)
        : options_(options), content_(content), heading_(heading),
          lines_(lines.subspan(heading_.first_data)) {
        for (const Line &line : lines_)
            if (line.width() != 0) filled_.push_back(&line);
    }

    CsvTable read(char delimiter) {
        CsvTable table{{}, {}, delimiter};
        size_t splits = 0;
        for (const Line &line : lines_) {
            if (line.width() == 0) {
                splits += splits_at(line) ? 1 : 0;
                continue;
            }
            if (!heading_.columns.empty()) check_cell_count(line);
            const std::vector<size_t> columns = columns_of(line);
            for (const size_t column : columns) table.values.push_back(number_at(line, column));
            table.rows.push_back({line.number, columns.size(), std::exchange(splits, 0)});
        }
        marks_.check();
        if (!options_.skip_footer && content_ != CsvContent::counted && ends_in_summary())
            fail("line ", filled_.back()->number,
                 " may sum up the lines above it; pass `--skip-footer ",
                 lines_from(*filled_.back()), "` to skip it, or `--skip-footer 0` to read it");
        return table;
    }

private:
    std::vector<size_t> columns_of(const Line &line) const {
        if (!heading_.columns.empty()) return heading_.columns;
        const size_t first = heading_.has_row_names ? 1 : 0;
        std::vector<size_t> columns(std::max<size_t>(line.width() - first, 1));
        std::iota(columns.begin(), columns.end(), first);
        return columns;
    }

    static std::optional<double> find_number(const Line &line, size_t column) {
        return column < line.cells.size() ? line.cells[column].number() : std::nullopt;
    }

    bool is_readable(const Line *line) const {
        return std::ranges::all_of(columns_of(*line), [&](size_t column) {
            return find_number(*line, column).has_value();
        });
    }

    size_t lines_from(const Line &line) const {
        return lines_.back().number - line.number + 1 + options_.skip_footer.value_or(0);
    }

    // Lines that cannot be read may be more of the heading, or a footer, if they are at that end.
    std::string advice_to_skip(const Line &line) const {
        const auto readable = [&](const Line *other) { return is_readable(other); };
        const auto first = std::ranges::find_if(filled_, readable);
        if (content_ == CsvContent::counted) return "";
        if (first == filled_.end()) return advice_on_columns();
        const auto is_number = [&](size_t column) { return find_number(line, column).has_value(); };
        if (heading_.names && std::ranges::any_of(columns_of(line), is_number)) return ""; // a step
        if (line.number < (*first)->number)
            return rnnc::concat("; if it is no step, pass `--skip-lines ", (*first)->number - 1,
                                "`");
        if (line.number > (*std::find_if(filled_.rbegin(), filled_.rend(), readable))->number)
            return rnnc::concat("; if it is no step, pass `--skip-footer ", lines_from(line), "`");
        return "";
    }

    std::string advice_on_columns() const {
        std::vector<size_t> numeric;
        for (size_t column = heading_.has_row_names ? 1 : 0; column < filled_.front()->width();
             ++column)
            if (std::ranges::all_of(
                    filled_, [&](auto line) { return find_number(*line, column).has_value(); }))
                numeric.push_back(column + 1);
        if (numeric.empty() || !options_.columns.empty()) return "";
        return "; choose among the columns of numbers, as in `--columns " +
               rnnc::join(numeric, ",") + "`";
    }

    double number_at(const Line &line, size_t column) {
        if (column >= line.cells.size())
            fail("line ", line.number, " has no column ", column + 1, advice_to_skip(line));
        const Cell &cell = line.cells[column];
        const std::optional<double> value = cell.number();
        if (!value && has_grouped_digits(cell.text()))
            fail("line ", line.number, " has ", in_quotes(cell.text()),
                 ", whose digits are grouped", grouping_advice);
        if (!value)
            fail("line ", line.number, " has ", in_quotes(cell.text()), " in column ", column + 1,
                 "; expected a number", advice_to_skip(line));
        marks_.note(line.number, cell.text());
        return *value;
    }

    // A cell too many or too few moves the later ones into other columns.
    void check_cell_count(const Line &line) const {
        const auto check = [&](bool fits, const Line &other) {
            if (!fits)
                fail("line ", line.number, " has ", rnnc::counted(std::ssize(line.cells), "cell"),
                     ", but line ", other.number, " has ", other.cells.size(),
                     ", so its columns are not certain",
                     is_readable(&line) ? "" : advice_to_skip(line));
        };
        if (const std::optional<Line> &names = heading_.names; names && heading_.columns_are_named)
            check(line.width() <= names->cells.size() && names->width() <= line.cells.size(),
                  *names);
        check(line.cells.size() == filled_.front()->cells.size(), *filled_.front());
    }

    // Such as dates. A step with missing values would still have its date.
    bool has_column_of_labels() {
        for (size_t column = 0; !has_labels_ && column < filled_.front()->width(); ++column) {
            const auto has_label = [&](const Line *line) {
                return column < line->width() && !line->cells[column].empty() &&
                       !line->cells[column].number();
            };
            has_labels_ = std::ranges::all_of(filled_, has_label);
        }
        return has_labels_;
    }

    // For a line without values: true if it ends a sequence, and false if it is only spacing.
    bool splits_at(const Line &line) {
        const bool is_above = line.number < filled_.front()->number;
        if (line.is_comment && !is_above)
            fail("line ", line.number, " is a comment below the first numbers; remove it",
                 advice_to_skip(line));
        if (line.is_comment || content_ == CsvContent::counted ||
            options_.empty_lines == EmptyLines::skip)
            return false;
        if (line.has_only_empty_cells()) {
            if (is_above && !is_readable(filled_.front())) return false; // that one is refused
            if (line.number > filled_.back()->number && has_column_of_labels()) return false;
            fail("line ", line.number,
                 " has only empty cells; fill them in, or pass "
                 "`--empty-lines skip` if it is no step");
        }
        if (options_.empty_lines) return !is_above || heading_.first_data == 0;
        if (is_spacing(line, is_above)) return false;
        if (content_ == CsvContent::series)
            fail("line ", line.number,
                 " is empty, as a missing value would be; fill it in, or pass `--empty-lines skip` "
                 "if it means nothing");
        fail("line ", line.number, " is empty; pass `--empty-lines split` if it ",
             content_ == CsvContent::token_lines && filled_.front()->width() > 1
                 ? "is a sequence of no steps"
                 : "ends a sequence",
             ", or `--empty-lines skip` if it means nothing");
    }

    // In a single column a blank line may be a missing value. Between bare rows of numbers it is
    // how `rnn run` parts sequences, though that writes no heading, labels or spaces.
    bool is_spacing(const Line &blank, bool is_above) {
        const bool is_single_column = filled_.front()->cells.size() == 1;
        if (is_above) return !is_single_column || !heading_.names;
        if (is_single_column) return false;
        if (content_ == CsvContent::token_lines) return heading_.names.has_value();
        return heading_.names || !blank.text.empty() || has_column_of_labels();
    }

    // By its label, or by a label unlike those above it beside sums.
    bool ends_in_summary() const {
        if (filled_.size() < 2 || heading_.columns.empty()) return false;
        const Line &last = *filled_.back();
        const Line &above = *filled_[filled_.size() - 2];
        bool has_odd_label = false;
        for (size_t column = 0; column < last.cells.size(); ++column) {
            const Cell &cell = last.cells[column];
            if (names_a_summary(cell) && !names_a_summary(above.cells[column])) return true;
            has_odd_label |= above.cells[column].is_meant_as_number() && !cell.is_meant_as_number();
        }
        return has_odd_label && std::ranges::all_of(heading_.columns, [&](size_t column) {
                   double sum = 0;
                   for (const Line *line : filled_) sum += find_number(*line, column).value_or(0);
                   const double total = find_number(last, column).value_or(0);
                   return std::abs(sum - 2 * total) <= 1e-3 * std::abs(total);
               });
    }

    const CsvOptions &options_;
    CsvContent content_;
    const Heading &heading_;
    std::span<const Line> lines_;
    std::vector<const Line *> filled_; // those that have values; at least one
    bool has_labels_ = false;          // once has_column_of_labels has found one
    DecimalMarks marks_;
};

void refuse_other_than_text(std::string_view bytes) {
    if (bytes.starts_with("PK\3\4"))
        fail("it is a zip archive, such as .npz or .xlsx; save it as .npy or CSV");
    if (bytes.find('\0') == std::string_view::npos) return;
    if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff"))
        fail("it is UTF-16 text; save it as \"CSV UTF-8\"");
    for (const char *signature : {"RIFF", "FORM", "fLaC", "OggS", "ID3"})
        if (bytes.starts_with(signature))
            fail("it is audio; save the samples, or the features that the model reads, as a .npy "
                 "array of [steps, width]. `rnn run` takes WAV for a model of samples: from a "
                 "file, or with `-o FILE.wav`");
    fail("it is neither .npy nor UTF-8 text; save its numbers with numpy.save or as \"CSV UTF-8\". "
         "If it is a model, name it before the input");
}

std::string_view without_footer(std::string_view text, unsigned line_count) {
    if (line_count != 0) text = text.substr(0, text.find_last_not_of(" \r\n\x1a") + 1);
    for (; line_count > 0 && !text.empty(); --line_count) {
        const size_t line_end = text.find_last_of("\r\n");
        const bool is_line_feed = line_end != std::string_view::npos && text[line_end] == '\n';
        text = text.substr(0, line_end == std::string_view::npos ? 0 : line_end);
        for (int returns = 0; returns < 2 && is_line_feed && text.ends_with('\r'); ++returns)
            text.remove_suffix(1);
    }
    return text;
}

} // namespace

CsvText split_csv(std::string_view text, const CsvOptions &options) {
    refuse_other_than_text(text);
    if (text.starts_with("\uFEFF")) text.remove_prefix(3);
    text = without_footer(text, options.skip_footer.value_or(0));
    const char delimiter = options.delimiter.value_or(detect_delimiter(text));
    return {split_lines(text, delimiter), delimiter};
}

CsvTable read_csv(const CsvText &text, const Heading &heading, const CsvOptions &options,
                  CsvContent content) {
    return TableReader(text.lines, heading, options, content).read(text.delimiter);
}

CsvTable parse_csv(std::string_view text, const CsvOptions &options, CsvContent content) {
    const CsvText split = split_csv(text, options);
    return read_csv(split, find_heading(split.lines, options, content), options, content);
}
