#include "date_columns.hpp"

#include "failure.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace {

std::string_view cell_at(const Line &line, size_t column) {
    return column < line.cells.size() ? line.cells[column].text() : "";
}

std::optional<Moment> in_any_order(std::string_view text) {
    for (const DateOrder order : {DateOrder::dmy, DateOrder::mdy, DateOrder::ymd})
        if (const std::optional<Moment> moment = parse_moment(text, order)) return moment;
    return std::nullopt;
}

bool is_one_of(std::string_view name, std::initializer_list<const char *> words) {
    return std::ranges::any_of(words, [&](auto word) { return equal_but_for_case(name, word); });
}

bool names_dates(std::string_view name) {
    return is_one_of(name, {"date", "datetime", "date time", "date_time", "timestamp", "time_stamp",
                            "time", "time (s)", "time_s", "ds", "year", "datum", "fecha"});
}

// The last line is taken to lie between 1969 and 2068, as POSIX has it, and each other one near the
// line after it.
void add_centuries(std::vector<Moment> &moments) {
    int later = 2018;
    for (Moment &moment : std::views::reverse(moments)) {
        if (moment.has_year && !moment.has_century)
            moment.year += (later + 50 - moment.year) / 100 * 100;
        later = moment.year;
    }
}

} // namespace

DateColumns::DateColumns(std::span<const Line *const> lines, const Heading &heading,
                         std::span<const size_t> taken, const std::string &chosen)
    : lines_(lines), heading_(heading) {
    if (chosen == "none") return;
    if (!chosen.empty()) {
        if (!take(heading.find(chosen, "--date-column"), true))
            fail("--date-column is ", in_quotes(chosen), ", which holds neither dates nor numbers");
        return;
    }
    // Dates that show by their form count before numbers that only have such a name.
    for (const bool takes_numbers : {false, true})
        for (size_t column = 0; column < lines.front()->cells.size() && !exist(); ++column)
            if (std::ranges::count(taken, column) == 0 &&
                takes_numbers == mostly(column, [](auto text) { return Cell{text}.number(); }))
                take(column, false);
}

template <class Test>
bool DateColumns::mostly(size_t column, Test test) const {
    const std::span first = lines_.first(std::min<size_t>(lines_.size(), 15));
    return 2 * std::ranges::count_if(first,
                                     [&](const Line *line) {
                                         return static_cast<bool>(test(cell_at(*line, column)));
                                     }) >
           std::ssize(first);
}

bool DateColumns::take(size_t column, bool is_chosen) {
    const std::string name = heading_.name_of(column);
    const bool is_numeric = mostly(column, [](auto text) { return Cell{text}.number(); });
    if (is_numeric && !is_chosen && !names_dates(name)) return false;
    if (is_numeric) {
        const bool is_packed = mostly(column, [](std::string_view text) {
            return text.size() == 8 && text.find_first_of(".,") == std::string_view::npos &&
                   text >= "1000" && text < "2200" && in_any_order(text);
        });
        form_ = is_packed && !is_one_of(name, {"time", "timestamp"}) ? Form::text : Form::number;
    } else if (!mostly(column, in_any_order)) {
        if (names_dates(name)) unread_ = name;
        return false;
    }
    columns_ = {column};
    name_ = heading_.names && !cell_at(*heading_.names, column).empty() ? name : "date";
    const auto is_time = [](std::string_view text) {
        const std::optional<Moment> moment = in_any_order(text);
        return moment && !moment->has_year;
    };
    const auto is_timed = [](std::string_view text) {
        return text.find(':') != std::string_view::npos;
    };
    if (form_ == Form::text && !mostly(column, is_timed) && mostly(column + 1, is_time))
        columns_.push_back(column + 1);
    if (form_ == Form::number && is_one_of(name, {"year"})) take_parts(column);
    return true;
}

void DateColumns::take_parts(size_t year_column) {
    const auto add = [&](const char *part) {
        for (size_t column = 0; column < lines_.front()->cells.size(); ++column)
            if (is_one_of(heading_.name_of(column), {part}))
                return columns_.push_back(column), true;
        return false;
    };
    columns_ = {year_column};
    if (add("month")) {
        if (add("day") && add("hour")) add("minute");
    } else {
        has_quarters_ = add("quarter");
    }
    if (columns_.size() > 1) form_ = Form::parts, name_ = "date";
}

bool DateColumns::includes(size_t column) const {
    return std::ranges::count(columns_, column) != 0;
}

std::string DateColumns::text_of(const Line &line) const {
    std::vector<std::string_view> cells;
    for (const size_t column : columns_) cells.push_back(cell_at(line, column));
    if (form_ != Form::parts) return rnnc::join(cells, " ");
    constexpr std::array before{"", "-", "-", " ", ":"};
    std::string text;
    for (size_t at = 0; at < cells.size(); ++at) {
        const std::string_view whole =
            cells[at].ends_with(".0") ? cells[at].substr(0, cells[at].size() - 2) : cells[at];
        text += rnnc::concat(
            at == 1 && has_quarters_ && !whole.starts_with('Q') ? "-Q" : before.at(at), whole);
    }
    return cells.size() == 4 ? text + ":00" : text;
}

std::optional<Moment> DateColumns::moment_of(const Line &line, DateOrder order) const {
    const std::string text = text_of(line);
    if (form_ != Form::number) return parse_moment(text, order);
    const std::optional<double> number = Cell{text}.number();
    if (!number || !std::isfinite(*number)) return std::nullopt;
    Moment moment;
    moment.seconds = *number;
    return moment;
}

std::vector<Moment> DateColumns::read(DateOrder order) const {
    std::vector<Moment> moments;
    for (const Line *line : lines_) {
        const std::optional<Moment> moment = moment_of(*line, order);
        if (!moment || (!moments.empty() && moment->has_year != moments.front().has_year)) break;
        moments.push_back(*moment);
    }
    add_centuries(moments);
    moments.erase(std::ranges::find_if_not(moments, &Moment::exists), moments.end());
    return moments;
}
