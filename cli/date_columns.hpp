// Finds the columns of a table that say when each line is, and reads them.
#pragma once

#include "csv_heading.hpp"
#include "dates.hpp"

class DateColumns {
public:
    // `chosen` is the user's flag: a column, "none", or empty to look among those that are not
    // `taken`.
    DateColumns(std::span<const Line *const> lines, const Heading &heading,
                std::span<const size_t> taken, const std::string &chosen);

    bool exist() const { return !columns_.empty(); }
    bool includes(size_t column) const;
    // They are plain numbers, such as seconds, which read() leaves in Moment::seconds.
    bool are_numbers() const { return form_ == Form::number; }
    const std::string &name() const { return name_; }
    // A column that has the name of dates, but none that can be read; or empty.
    const std::string &unread() const { return unread_; }

    std::string text_of(const Line &line) const;
    // Stops at the first line that is no date in this order.
    std::vector<Moment> read(DateOrder order) const;

private:
    enum class Form { text, number, parts };

    bool take(size_t column, bool is_chosen);
    void take_parts(size_t year_column);
    // Whether most of the column's first cells pass this test.
    template <class Test>
    bool mostly(size_t column, Test test) const;
    std::optional<Moment> moment_of(const Line &line, DateOrder order) const;

    std::span<const Line *const> lines_;
    const Heading &heading_;
    std::vector<size_t> columns_;
    Form form_ = Form::text;
    bool has_quarters_ = false;
    std::string name_;
    std::string unread_;
};
