// Finds where a table's data starts, and which of its columns are meant.
//
// Comments, titles and one line of names may stand above the data. Any line below the names counts
// as data, so that a first step which is missing or mistyped is refused and never skipped.
#pragma once

#include "csv.hpp"

struct Heading {
    // By its name, or by its number from 1, as given with that flag.
    size_t find(const std::string &name, const char *flag) const;
    // What finds it again: its name if it has one of its own, and else its number.
    std::string name_of(size_t column) const;

    size_t first_data = 0; // an index into the lines
    // With a cell for each column, even where the file gives the row names none.
    std::optional<Line> names{};
    std::vector<size_t> columns{}; // from 0; empty for all
    bool columns_are_named = false;
    bool has_row_names = false; // in the first column, as R and pandas write them
};

Heading find_heading(std::span<const Line> lines, const CsvOptions &options, CsvContent content);
