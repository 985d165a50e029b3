// Dates and times as people, spreadsheets and loggers write them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// Of a date in numbers alone, where the year does not show by its four digits in front.
enum class DateOrder { dmy, mdy, ymd };

inline constexpr double day_seconds = 86400;

struct Moment {
    // Days since 1970, and the reverse.
    int64_t days() const;
    void set_days(int64_t days);
    int64_t months() const { return int64_t{year} * 12 + month - 1; }
    int weekday() const; // from 0 for Monday
    int days_in_month() const;
    bool exists() const { return month >= 1 && month <= 12 && day >= 1 && day <= days_in_month(); }
    // As ISO 8601 has it, with no more parts than were read.
    std::string text() const;

    int year = 1970;
    int month = 1;
    int day = 1;
    double seconds = 0;        // of the day
    std::optional<int> zone{}; // seconds ahead of UTC
    bool has_year = false;
    bool has_century = false;
    bool has_month = false;
    bool has_day = false;
    bool has_time = false;
};

// A date, a week, a month or a quarter, a time of day, or a date with a time. A day past its
// month's end is left for the caller to find, who may first have to choose the century.
std::optional<Moment> parse_moment(std::string_view text, DateOrder order);
