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

bool is_date(std::string_view text) { return in_any_order(text).value_or(Moment()).has_year; }
bool is_time(std::string_view text) { return in_any_order(text) && !is_date(text); }
bool is_number(std::string_view text) { return Cell{text}.number().has_value(); }

// Digits from 202402 to 20240228210530, with marks between their parts. Any other text stays.
std::string unpacked(std::string_view digits) {
    constexpr std::string_view marks = "-- ::";
    if (digits.size() < 6 || digits.size() > 14 || digits.size() % 2 != 0 ||
        digits.find_first_not_of("0123456789") != std::string_view::npos)
        return std::string(digits);
    std::string text(digits.substr(0, 4));
    for (size_t at = 4; at < digits.size(); at += 2)
        text.append(1, marks[at / 2 - 2]).append(digits.substr(at, 2));
    return digits.size() == 10 ? text + ":00" : text;
}

// Such as 240228, with the century that POSIX gives it.
std::string unpacked_short(std::string_view digits) {
    return digits.size() == 6 ? unpacked(rnnc::concat(digits < "69" ? "20" : "19", digits))
                              : std::string(digits);
}

bool is_likely_date(const std::string &text) {
    const Moment moment = parse_moment(text, DateOrder::ymd).value_or(Moment());
    return moment.has_century && moment.year >= 1700 && moment.year < 2100;
}

bool is_one_of(std::string_view name, std::initializer_list<const char *> words) {
    return std::ranges::any_of(words, [&](auto word) { return equal_but_for_case(name, word); });
}

bool hints_at_dates(std::string_view name) {
    for (size_t at = 0; at < name.size(); ++at)
        if (is_one_of(name.substr(at, 4), {"date", "time"})) return true;
    return is_one_of(name, {"t", "ts", "epoch", "period", "month", "week", "day", "hour"});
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
    Part best{0};
    if (!chosen.empty()) {
        best.column = heading.find(chosen, "--date-column");
        best.kind = kind_of(best.column, true);
        if (best.kind == Kind::other)
            fail("--date-column is ", in_quotes(chosen), ", which holds neither dates nor numbers");
    }
    for (size_t column = 0; chosen.empty() && column < lines.front()->cells.size(); ++column)
        if (const Kind kind = kind_of(column, false);
            kind < best.kind && std::ranges::count(taken, column) == 0)
            best = {column, "", kind};
    if (best.kind != Kind::other) take(best.column, best.kind);
}

double DateColumns::share_of(size_t column,
                             const std::function<bool(std::string_view)> &test) const {
    constexpr size_t most = 100;
    const size_t count = std::min(lines_.size(), most);
    double passing = 0;
    for (size_t at = 0; at < count; ++at)
        passing += test(cell_at(*lines_[at * lines_.size() / count], column)) ? 1 : 0;
    return passing / static_cast<double>(count);
}

bool DateColumns::is_monotonic(size_t column) const {
    const auto value_of = [&](const Line *line) {
        return Cell{cell_at(*line, column)}.number().value_or(0);
    };
    return std::ranges::adjacent_find(lines_, std::greater_equal(), value_of) == lines_.end() ||
           std::ranges::adjacent_find(lines_, std::less_equal(), value_of) == lines_.end();
}

// Plain numbers may look like dates by chance, so nearly all of a column's must.
DateColumns::Kind DateColumns::kind_of(size_t column, bool is_chosen) const {
    if (share_of(column, is_number) <= 0.5)
        return share_of(column, is_date) > 0.5   ? Kind::dates
               : share_of(column, is_time) > 0.5 ? Kind::times
                                                 : Kind::other;
    const std::string name = heading_.name_of(column);
    const bool is_named = is_chosen || is_one_of(name, {"date", "datetime", "timestamp", "time",
                                                        "ds", "datum", "fecha"});
    const bool may_be = is_named || hints_at_dates(name);
    const auto nearly_all = [&](std::string (*unpack)(std::string_view)) {
        return share_of(column,
                        [&](std::string_view text) { return is_likely_date(unpack(text)); }) > 0.9;
    };
    if ((may_be || cell_at(*lines_.front(), column).size() == 8) && nearly_all(unpacked))
        return Kind::packed_dates;
    if (may_be && nearly_all(unpacked_short)) return Kind::packed_short_dates;
    if (is_one_of(name, {"year"})) return Kind::years;
    return is_named || (may_be && is_monotonic(column)) ? Kind::numbers : Kind::other;
}

bool DateColumns::add_named(std::initializer_list<const char *> names, const char *before) {
    for (size_t column = 0; column < lines_.front()->cells.size(); ++column) {
        if (!is_one_of(heading_.name_of(column), names) || includes(column)) continue;
        parts_.push_back({column, before});
        return true;
    }
    return false;
}

void DateColumns::add_time_of_day() {
    for (size_t column = 0; column < lines_.front()->cells.size(); ++column)
        if (share_of(column, is_time) > 0.5) return parts_.push_back({column, " "});
    if (!add_named({"hour", "hr"}, " ")) return;
    if (add_named({"minute"}, ":"))
        add_named({"second"}, ":");
    else
        ending_ = ":00";
}

void DateColumns::take(size_t column, Kind kind) {
    parts_ = {{column, "", kind}};
    const bool has_name = heading_.names && !cell_at(*heading_.names, column).empty();
    name_ = has_name ? heading_.name_of(column) : "date";
    if (kind == Kind::years) {
        if (add_named({"month"}, "-"))
            add_named({"day"}, "-");
        else if (!add_named({"quarter"}, "-Q"))
            add_named({"week"}, "-W");
        if (parts_.size() > 1) name_ = "date";
    }
    are_numbers_ = kind == Kind::numbers || (kind == Kind::years && parts_.size() == 1);
    const Moment first = in_any_order(text_of(*lines_.front())).value_or(Moment());
    if (!are_numbers_ && first.has_day && !first.has_time) add_time_of_day();
}

bool DateColumns::includes(size_t column) const {
    return std::ranges::count(parts_, column, &Part::column) != 0;
}

std::string DateColumns::text_of(const Line &line) const {
    std::string text;
    for (const auto &[column, before, kind] : parts_) {
        std::string_view cell = cell_at(line, column);
        if (parts_.size() > 1 && cell.ends_with(".0") && is_number(cell)) cell.remove_suffix(2);
        if (std::string_view(before) == "-Q" && cell.starts_with('Q')) cell.remove_prefix(1);
        text += before;
        text += kind == Kind::packed_dates         ? unpacked(cell)
                : kind == Kind::packed_short_dates ? unpacked_short(cell)
                                                   : std::string(cell);
    }
    return text + ending_;
}

std::vector<Moment> DateColumns::read(DateOrder order) const {
    std::vector<Moment> moments;
    for (const Line *line : lines_) {
        const std::string text = text_of(*line);
        const std::optional<Moment> moment =
            are_numbers_ ? Moment{.seconds = Cell{text}.number().value_or(NAN)}
                         : parse_moment(text, order);
        if (!moment || !std::isfinite(moment->seconds) ||
            (!moments.empty() && moment->has_year != moments.front().has_year))
            break;
        moments.push_back(*moment);
    }
    add_centuries(moments);
    moments.erase(std::ranges::find_if_not(moments, &Moment::exists), moments.end());
    return moments;
}
