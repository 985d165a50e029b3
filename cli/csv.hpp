// Tables of numbers as people and spreadsheets save them. What cannot be read for certain is
// refused with its line. csv_lines cuts the text into cells, csv_heading finds where the data
// starts and which columns are meant, and this reads the numbers.
#pragma once

#include "csv_lines.hpp"

#include <optional>
#include <span>
#include <string>
#include <vector>

enum class EmptyLines { skip, split };

// The user's flags. Each one that is not given is found from the text.
struct CsvOptions {
    std::vector<std::string> columns{}; // by name, or by number from 1; empty for all
    std::optional<char> delimiter{};
    std::optional<unsigned> skip_lines{};
    std::optional<unsigned> skip_footer{};
    std::optional<EmptyLines> empty_lines{};
};

enum class CsvContent {
    steps,
    series, // the steps of one sequence
    token_lines,
    // The caller knows how many values to expect, so a line too many or too few will show. No flag
    // applies to such a file, so none is advised.
    counted
};

struct CsvRow {
    size_t line; // from 1
    size_t value_count;
    size_t splits_above; // empty lines, with EmptyLines::split
};

struct CsvTable {
    std::vector<CsvRow> rows; // at least one; they may differ in length
    std::vector<double> values;
    char delimiter;
};

struct CsvText {
    std::vector<Line> lines;
    char delimiter;
};
struct Heading;

// The first and the last step of parse_csv, for a caller who chooses columns between them.
CsvText split_csv(std::string_view text, const CsvOptions &options);
CsvTable read_csv(const CsvText &text, const Heading &heading, const CsvOptions &options,
                  CsvContent content);

CsvTable parse_csv(std::string_view text, const CsvOptions &options, CsvContent content);
