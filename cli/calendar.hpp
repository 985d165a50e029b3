// How a series' dates follow each other: their step, their gaps, and the dates that come next.
#pragma once

#include "dates.hpp"

#include <span>
#include <vector>

class Calendar {
public:
    // With `are_numbers`, each has only its seconds, in any unit.
    Calendar(std::span<const Moment> moments, bool are_numbers);

    // The first index whose date is not later than the one before, if any. The rest need none.
    std::optional<size_t> first_out_of_order() const;
    // The indices whose dates lie more than a step and a half after the one before.
    std::vector<size_t> gaps() const;
    // The first that lies at most half a step after the one before.
    std::optional<size_t> first_short_step() const;
    bool skips_weekends() const { return unit_ == Unit::weekdays; }
    // So many steps after the last. Empty where the file does not tell, as without centuries.
    std::string date_after(int64_t steps) const;

private:
    // Months differ in length, and a market has no weekends, so steps are not always equal times.
    enum class Unit { numbers, seconds, weekdays, months };

    void count_in(Unit unit, std::span<const Moment> moments);
    bool follows_months(std::span<const Moment> moments, double days);
    double usual_step() const;

    Unit unit_ = Unit::numbers;
    std::vector<double> positions_;
    double step_ = 0;
    Moment last_;
    int usual_day_ = 1; // of the month
};
