#include "dates.hpp"

#include "base/text.hpp"
#include "csv_lines.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace {

constexpr std::array<std::string_view, 12> month_names{
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> weekday_names{
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
constexpr std::string_view digits = "0123456789";
constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

// From 1, for three or more of its first letters; else 0.
int number_among(std::span<const std::string_view> names, std::string_view word) {
    for (size_t at = 0; at < names.size() && word.size() >= 3; ++at)
        if (equal_but_for_case(names[at].substr(0, word.size()), word))
            return static_cast<int>(at) + 1;
    return 0;
}

class Scanner {
public:
    explicit Scanner(std::string_view text) : rest_(text) {}

    bool is_done() const { return rest_.empty(); }
    std::string_view take_all(std::string_view set) {
        const std::string_view taken = rest_.substr(0, rest_.find_first_not_of(set));
        rest_.remove_prefix(taken.size());
        return taken;
    }
    bool take(std::string_view word) {
        const bool is_there = equal_but_for_case(rest_.substr(0, word.size()), word);
        rest_.remove_prefix(is_there ? word.size() : 0);
        return is_there;
    }
    // Spreadsheets put a narrow space before AM and PM.
    void skip_spaces() {
        while (take(" ") || take("\u202F") || take("\u00A0")) continue;
    }
    // Of one or two digits; else a number that fits no field.
    int take_field() {
        const std::string_view own =
            rest_.substr(0, std::min<size_t>(rest_.find_first_not_of(digits), 2));
        rest_.remove_prefix(own.size());
        return rnnc::parse_number<int>(own).value_or(100);
    }

private:
    std::string_view rest_;
};

// Such as "9:05", "21:05:30.25Z" or "9:05 PM +01:00".
bool read_time(Scanner scanner, Moment &moment) {
    int hours = scanner.take_field();
    const int minutes = scanner.take(":") ? scanner.take_field() : 100;
    const double seconds =
        scanner.take(":") ? Cell{scanner.take_all("0123456789.,")}.number().value_or(100) : 0;
    scanner.skip_spaces();
    if (const bool is_late = scanner.take("pm"); is_late || scanner.take("am"))
        hours = hours > 12 ? 100 : hours % 12 + (is_late ? 12 : 0);
    scanner.skip_spaces();
    if (scanner.take("z") || scanner.take("utc") || scanner.take("gmt")) moment.zone = 0;
    if (const bool is_ahead = scanner.take("+"); is_ahead || scanner.take("-")) {
        const int zone_hours = scanner.take_field();
        scanner.take(":");
        const int zone_minutes = scanner.is_done() ? 0 : scanner.take_field();
        if (zone_hours > 23 || zone_minutes > 59) return false;
        moment.zone = (is_ahead ? 60 : -60) * (zone_hours * 60 + zone_minutes);
    }
    if (!moment.zone) scanner.take_all("ABCDEFGHIJKLMNOPQRSTUVWXYZ"); // a zone's name, such as EST
    moment.seconds = (hours * 60 + minutes) * 60 + seconds;
    moment.has_time = true;
    return scanner.is_done() && minutes < 60 && seconds < 61 && moment.seconds <= day_seconds;
}

struct DateParts {
    std::vector<std::string_view> numbers;
    int month = 0; // that it names, or the first of a quarter
    int week = 0;
};

std::optional<DateParts> split_date(Scanner scanner) {
    DateParts parts;
    while (scanner.take_all(" -/.,"), !scanner.is_done()) {
        if (const std::string_view number = scanner.take_all(digits); !number.empty()) {
            parts.numbers.push_back(number);
            for (const char *ending : {"st", "nd", "rd", "th", "年", "月", "日"})
                scanner.take(ending);
            continue;
        }
        const std::string_view word = scanner.take_all(letters);
        if (number_among(weekday_names, word) != 0 || word == "M") continue;
        if (word == "W") {
            parts.week = scanner.take_field();
            continue;
        }
        if (parts.month != 0) return std::nullopt;
        parts.month = word == "Q" ? 3 * scanner.take_field() - 2 : number_among(month_names, word);
        if (parts.month < 1 || parts.month > 12) return std::nullopt;
    }
    if (parts.numbers.size() == 1 && parts.numbers[0].size() == 8) {
        const std::string_view all = parts.numbers[0];
        parts.numbers = {all.substr(0, 4), all.substr(4, 2), all.substr(6)};
    }
    return parts;
}

// As its Monday. ISO's first week is that of January 4th.
bool read_week(const DateParts &parts, Moment &moment) {
    if (parts.numbers.size() != 1 || parts.numbers[0].size() != 4 || parts.week > 53 ||
        parts.month != 0)
        return false;
    moment.year = rnnc::parse_number<int>(parts.numbers[0]).value_or(0);
    moment.day = 4;
    moment.set_days(moment.days() - moment.weekday() + int64_t{7} * (parts.week - 1));
    moment.has_year = moment.has_century = moment.has_month = moment.has_day = true;
    return true;
}

bool read_date(DateParts parts, DateOrder order, Moment &moment) {
    if (parts.week != 0) return read_week(parts, moment);
    std::vector<std::string_view> &numbers = parts.numbers;
    const size_t count = numbers.size() + (parts.month != 0 ? 1 : 0);
    if (count != 2 && count != 3) return false;
    const bool starts_with_year =
        numbers.front().size() == 4 ||
        (numbers.back().size() != 4 && order == DateOrder::ymd && count == 3);
    const std::string_view year = starts_with_year ? numbers.front() : numbers.back();
    numbers.erase(starts_with_year ? numbers.begin() : numbers.end() - 1);
    moment.has_century = year.size() == 4;
    if (!moment.has_century && (year.size() != 2 || (count == 2 && parts.month == 0))) return false;
    if (std::ranges::any_of(numbers, [](std::string_view each) { return each.size() > 2; }))
        return false;
    const auto value = [](std::string_view text) {
        return rnnc::parse_number<int>(text).value_or(0);
    };
    if (numbers.size() == 2 && !starts_with_year) {
        if (order == DateOrder::ymd) return false;
        if (order == DateOrder::dmy) std::swap(numbers[0], numbers[1]);
    }
    moment.year = value(year);
    moment.month = parts.month != 0 ? parts.month : value(numbers.front());
    moment.has_year = moment.has_month = true;
    moment.has_day = count == 3;
    moment.day = moment.has_day ? value(numbers.back()) : 1;
    return moment.month >= 1 && moment.month <= 12 && moment.day >= 1 && moment.day <= 31;
}

} // namespace

int64_t Moment::days() const {
    return std::chrono::sys_days(std::chrono::year(year) / month / day).time_since_epoch().count();
}

void Moment::set_days(int64_t days) {
    const std::chrono::year_month_day date(std::chrono::sys_days{std::chrono::days(days)});
    year = static_cast<int>(date.year());
    month = static_cast<int>(static_cast<unsigned>(date.month()));
    day = static_cast<int>(static_cast<unsigned>(date.day()));
}

int Moment::weekday() const {
    return static_cast<int>(std::chrono::weekday(std::chrono::sys_days(std::chrono::days(days())))
                                .iso_encoding()) -
           1;
}

int Moment::days_in_month() const {
    return static_cast<int>(
        static_cast<unsigned>((std::chrono::year(year) / month / std::chrono::last).day()));
}

std::string Moment::text() const {
    const auto padded = [](const char *before, int64_t number, size_t width) {
        const std::string own = std::to_string(number);
        return before + std::string(width - std::min(width, own.size()), '0') + own;
    };
    std::string text = has_year ? padded("", year, 4) : "";
    if (has_month) text += padded("-", month, 2);
    if (has_day) text += padded("-", day, 2);
    if (!has_time) return text;
    const int64_t micro = std::llround(seconds * 1e6);
    const int64_t whole = micro / 1'000'000;
    text += padded(has_year ? " " : "", whole / 3600, 2) + padded(":", whole / 60 % 60, 2) +
            padded(":", whole % 60, 2);
    if (micro % 1'000'000 != 0) text += padded(".", micro % 1'000'000, 6);
    if (!zone) return text;
    return text + padded(*zone < 0 ? "-" : "+", std::abs(*zone) / 3600, 2) +
           padded(":", std::abs(*zone) / 60 % 60, 2);
}

std::optional<Moment> parse_moment(std::string_view text, DateOrder order) {
    Moment moment;
    if (const size_t colon = text.find(':'); colon != std::string_view::npos) {
        const size_t start = text.substr(0, colon).find_last_not_of(digits) + 1;
        if (!read_time(Scanner(text.substr(start)), moment)) return std::nullopt;
        text = text.substr(0, start);
        if (text.empty()) return moment;
        if (text.ends_with('T') || text.ends_with('_')) text.remove_suffix(1);
    }
    const std::optional<DateParts> parts = split_date(Scanner(text));
    if (!parts || !read_date(*parts, order, moment)) return std::nullopt;
    // "Jan-31" is how a spreadsheet writes a month, but "Jan 31" is a day without its year.
    if (!moment.has_century && !moment.has_day && text.find(' ') != std::string_view::npos)
        return std::nullopt;
    return moment;
}
