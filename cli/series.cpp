#include "series.hpp"

#include "date_columns.hpp"
#include "failure.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <set>

namespace {

using Lines = std::span<const Line *const>;

// The dates, if their numbers come in one order.
struct Reading {
    DateOrder order;
    std::vector<Moment> moments;
};

// Where the day and the month could be either way round, the sense of the series decides if it can:
// one way then gives dates in order and without a gap, and the other does not.
std::vector<Moment> read_dates(const DateColumns &columns, Lines lines,
                               std::optional<DateOrder> given) {
    std::vector<Reading> readings;
    std::vector<Moment> longest;
    for (const DateOrder order : {DateOrder::dmy, DateOrder::mdy, DateOrder::ymd}) {
        if (given && order != given) continue;
        std::vector<Moment> moments = columns.read(order);
        const auto is_same = [&](const Reading &other) {
            return std::ranges::equal(other.moments, moments, {}, &Moment::days, &Moment::days);
        };
        if (moments.size() == lines.size() && std::ranges::none_of(readings, is_same))
            readings.push_back({order, std::move(moments)});
        else if (moments.size() < lines.size() && moments.size() > longest.size())
            longest = std::move(moments);
    }
    if (readings.empty()) {
        const Line &line = *lines[longest.size()];
        const std::string text = columns.text_of(line);
        const bool may_be_heading =
            longest.empty() && text.find_first_of("0123456789") == std::string::npos;
        fail("line ", line.number, " has ", in_quotes(text), " in the column ",
             in_quotes(columns.name()), "; expected a ", columns.are_numbers() ? "number" : "date",
             may_be_heading
                 ? rnnc::concat("; if the line is a heading, pass `--skip-lines ", line.number, "`")
                 : "");
    }
    const auto faults_of = [&](const Reading &reading) {
        const Calendar calendar(reading.moments, columns.are_numbers());
        return calendar.first_out_of_order() ? 2 : calendar.gaps().empty() ? 0 : 1;
    };
    if (readings.size() > 1)
        std::ranges::sort(readings, {}, [&](const Reading &each) {
            return std::pair(faults_of(each), each.order);
        });
    // Without centuries no date is given back, so any reading without a fault will do.
    if (readings.size() > 1 && faults_of(readings[0]) == faults_of(readings[1]) &&
        (faults_of(readings[0]) != 0 || readings[0].moments.back().has_century)) {
        constexpr std::array names{"dmy", "mdy", "ymd"};
        fail("line ", lines.back()->number, " has ", in_quotes(columns.text_of(*lines.back())),
             ", and no line shows which number is the day; pass `--date-order ",
             names.at(static_cast<size_t>(readings[0].order)), "` or `--date-order ",
             names.at(static_cast<size_t>(readings[1].order)), "`");
    }
    return std::move(readings.front().moments);
}

void check_order(const Calendar &calendar, std::vector<Moment> moments, const DateColumns &columns,
                 Lines lines) {
    const std::optional<size_t> wrong = calendar.first_out_of_order();
    if (!wrong) return;
    std::ranges::reverse(moments);
    const Line &line = *lines[*wrong], &above = *lines[*wrong - 1];
    fail("the dates are out of order: line ", line.number, " has ",
         in_quotes(columns.text_of(line)), ", which is not later than ",
         in_quotes(columns.text_of(above)), " on line ", above.number,
         Calendar(moments, columns.are_numbers()).first_out_of_order()
             ? "; mend the file, or pass `--date-column none` if the lines are in order anyway"
             : "; the newest comes first, so sort the lines the other way");
}

void take_dates(Series &series, const DateColumns &columns, Lines lines,
                const SeriesOptions &options) {
    std::vector<Moment> moments = read_dates(columns, lines, options.date_order);
    const Calendar &calendar = series.calendar.emplace(moments, columns.are_numbers());
    check_order(calendar, std::move(moments), columns, lines);
    series.date_name = columns.name();
    if (options.ignores_gaps) return;
    if (calendar.skips_weekends())
        series.notes.emplace_back(
            "the dates have no weekends, so a Monday is the step after a Friday");
    if (const std::optional<size_t> step = calendar.first_short_step())
        series.notes.push_back(rnnc::concat("the dates are not evenly spaced: line ",
                                            lines[*step]->number,
                                            " comes early, and still counts as a whole step"));
    series.gaps = calendar.gaps();
    constexpr size_t most_named = 10;
    for (const size_t step : std::span(series.gaps).first(std::min(series.gaps.size(), most_named)))
        series.notes.push_back(
            rnnc::concat("there is a gap in the dates before line ", lines[step]->number, ", from ",
                         columns.text_of(*lines[step - 1]), " to ", columns.text_of(*lines[step])));
    if (series.gaps.size() > most_named)
        series.notes.push_back(rnnc::concat("there are ", series.gaps.size(), " gaps in all"));
}

std::vector<size_t> columns_but_dates(const Heading &heading, const DateColumns &dates,
                                      const Line &first) {
    std::vector<size_t> columns = heading.columns;
    const size_t width = heading.names ? heading.names->width() : first.width();
    for (size_t column = heading.has_row_names ? 1 : 0; heading.columns.empty() && column < width;
         ++column)
        columns.push_back(column);
    std::erase_if(columns, [&](size_t column) { return dates.includes(column); });
    if (columns.empty()) fail("it has no column of values beside its dates");
    return columns;
}

bool has_other_column(const Heading &heading, const Line &line) {
    return std::set(heading.columns.begin(), heading.columns.end()).size() < line.width();
}

Series::Table part_of(const CsvTable &table, const Heading &heading, size_t first, size_t count) {
    Series::Table part;
    for (const size_t column : std::span(heading.columns).subspan(first, count))
        part.names.push_back(heading.name_of(column));
    for (size_t row = 0; row < table.rows.size(); ++row) {
        for (size_t at = 0; at < count; ++at) {
            const double value = table.values[row * heading.columns.size() + first + at];
            if (!(std::abs(value) <= FLT_MAX))
                fail("line ", table.rows[row].line, " has ", value, " in the column ",
                     in_quotes(part.names[at]), "; expected a finite f32");
            part.values.push_back(value);
        }
    }
    return part;
}

} // namespace

Series parse_series(std::string_view bytes, const SeriesOptions &options) {
    if (options.csv.empty_lines == EmptyLines::split)
        fail("a series is one sequence, so --empty-lines can only be skip");
    const CsvText text = split_csv(bytes, options.csv);
    Heading heading = find_heading(text.lines, options.csv, CsvContent::series);
    heading.columns_are_named |= heading.names && options.csv.columns.empty();
    std::vector<const Line *> lines;
    for (const Line &line : std::span(text.lines).subspan(heading.first_data))
        if (line.width() != 0) lines.push_back(&line);

    std::vector<size_t> targets;
    targets.reserve(options.targets.size());
    for (const std::string &name : options.targets)
        targets.push_back(heading.find(name, "--target"));
    std::vector<size_t> taken =
        options.csv.columns.empty() ? std::vector<size_t>() : heading.columns;
    taken.insert(taken.end(), targets.begin(), targets.end());
    const DateColumns dates(lines, heading, taken, options.date_column);
    if (options.csv.columns.empty())
        heading.columns = columns_but_dates(heading, dates, *lines.front());
    const size_t inputs = heading.columns.size();
    heading.columns.insert(heading.columns.end(), targets.begin(), targets.end());

    const CsvTable table = read_csv(text, heading, options.csv, CsvContent::series);
    Series series;
    series.steps = std::ssize(table.rows);
    series.inputs = part_of(table, heading, 0, inputs);
    series.targets =
        targets.empty() ? series.inputs : part_of(table, heading, inputs, targets.size());
    if (dates.exist())
        take_dates(series, dates, lines, options);
    else if (options.date_column.empty() && has_other_column(heading, *lines.front()))
        series.notes.emplace_back("no column has dates in a known form, so their order is not "
                                  "checked, and the last line counts as the latest");
    return series;
}
