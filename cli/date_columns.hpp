// Finds the columns of a table that say when each line is, and reads them.
#pragma once

#include "csv_heading.hpp"
#include "dates.hpp"

#include <functional>

class DateColumns {
public:
    // `chosen` is the user's flag: a column, "none", or empty to look among those that are not
    // `taken`.
    DateColumns(std::span<const Line *const> lines, const Heading &heading,
                std::span<const size_t> taken, const std::string &chosen);

    bool exist() const { return !parts_.empty(); }
    bool includes(size_t column) const;
    // They are plain numbers, such as seconds, which read() leaves in Moment::seconds.
    bool are_numbers() const { return are_numbers_; }
    const std::string &name() const { return name_; }

    // Its cells, joined into one date.
    std::string text_of(const Line &line) const;
    // Stops at the first line that is no date in this order.
    std::vector<Moment> read(DateOrder order) const;

private:
    // What a column holds, from the surest sign of dates to the weakest.
    enum class Kind { dates, packed_dates, packed_short_dates, years, times, numbers, other };
    struct Part {
        size_t column;
        const char *before = ""; // in the joined text
        Kind kind = Kind::other;
    };

    Kind kind_of(size_t column, bool is_chosen) const;
    // The share of its cells that pass this test, in a sample.
    double share_of(size_t column, const std::function<bool(std::string_view)> &test) const;
    bool is_monotonic(size_t column) const;
    void take(size_t column, Kind kind);
    // Adds a column with one of these names, if there is one.
    bool add_named(std::initializer_list<const char *> names, const char *before);
    void add_time_of_day();

    std::span<const Line *const> lines_;
    const Heading &heading_;
    std::vector<Part> parts_;
    const char *ending_ = ""; // of the joined text
    bool are_numbers_ = false;
    std::string name_;
};
