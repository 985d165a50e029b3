// Tables of numbers as people and spreadsheets save them. What cannot be read for certain is
// refused.
#pragma once

#include <optional>
#include <string>
#include <vector>

struct CsvOptions {
    std::vector<std::string> columns; // by name, or by number from 1; empty for all
    std::optional<char> delimiter;
    std::optional<unsigned> skip_lines;
    // Then a heading that looks like data shows as a line too many.
    bool caller_counts_lines = false;
};

struct CsvRow {
    size_t line; // from 1
    std::vector<double> values;
};

// The rows may differ in length.
std::vector<CsvRow> parse_csv(std::string_view text, const CsvOptions &options);
