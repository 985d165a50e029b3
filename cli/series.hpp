// A time series from a table: the columns that are asked for, with a line for each step in order.
#pragma once

#include "calendar.hpp"
#include "csv.hpp"

struct SeriesOptions {
    CsvOptions csv;                     // without columns, all are read but those of dates
    std::vector<std::string> targets{}; // likewise by name or number; none for the same columns
    std::string date_column{};          // "none", or empty to look for one
    std::optional<DateOrder> date_order{};
    bool ignores_gaps = false;
};

struct Series {
    // Some columns, with a row for each step.
    struct Table {
        int64_t width() const { return std::ssize(names); }
        double at(int64_t step, int64_t column) const { return values[step * width() + column]; }

        std::vector<std::string> names; // escaped; their numbers where there is no heading
        std::vector<double> values;     // all fit an f32
    };

    int64_t steps = 0;
    Table inputs;
    Table targets;
    std::string date_name;
    std::optional<Calendar> calendar;
    std::vector<size_t> gaps;       // the steps that follow one
    std::vector<std::string> notes; // for the user
};

Series parse_series(std::string_view text, const SeriesOptions &options);
