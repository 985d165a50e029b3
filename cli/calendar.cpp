#include "calendar.hpp"

#include <algorithm>
#include <cmath>
#include <sstream>

namespace {

// Days since a Monday long ago, so that they are positive.
constexpr int64_t days_to_monday = 3 + 7 * 200'000;

constexpr double mean_month_days = 365.25 / 12;

bool is_on_weekend(const Moment &moment) { return moment.weekday() >= 5; }

// Empty where a double has lost its last digits.
std::string number_text(double number) {
    if (std::abs(number) >= 0x1p53) return "";
    if (number == std::trunc(number)) return std::to_string(static_cast<int64_t>(number));
    std::ostringstream text;
    text.precision(14); // fewer digits than a double has, so that a step of 0.1 adds up evenly
    text << number;
    return text.str();
}

} // namespace

Calendar::Calendar(std::span<const Moment> moments, bool are_numbers) : last_(moments.back()) {
    count_in(are_numbers ? Unit::numbers : Unit::seconds, moments);
    if (are_numbers || first_out_of_order()) return;
    const double days = step_ / day_seconds;
    constexpr size_t two_weeks = 10;
    if (days > 0.9 && days < 1.1 && moments.size() >= two_weeks &&
        std::ranges::none_of(moments, is_on_weekend))
        count_in(Unit::weekdays, moments);
    if (follows_months(moments, days)) count_in(Unit::months, moments);
    if (first_out_of_order()) count_in(Unit::seconds, moments);
}

// Steps of exactly 28 or 30 days are no months, unless they keep to one day of the month.
bool Calendar::follows_months(std::span<const Moment> moments, double days) {
    const double months = std::round(days / mean_month_days);
    if (months < 1 || std::abs(days - months * mean_month_days) > 3) return false;
    for (const int day : {31, std::ranges::max(moments, {}, &Moment::day).day}) {
        usual_day_ = day;
        if (std::ranges::all_of(moments, [&](const Moment &moment) {
                return moment.day == std::min(day, moment.days_in_month());
            }))
            return true;
    }
    usual_day_ = last_.day;
    return !std::ranges::all_of(positions_, [&](double position) {
        return std::fmod(position - positions_.front(), step_) == 0;
    });
}

void Calendar::count_in(Unit unit, std::span<const Moment> moments) {
    unit_ = unit;
    positions_.clear();
    for (const Moment &moment : moments) {
        const int64_t since_monday = moment.days() + days_to_monday;
        const int64_t whole = unit == Unit::months     ? moment.months()
                              : unit == Unit::weekdays ? since_monday / 7 * 5 + since_monday % 7
                                                       : (moment.days() - last_.days()) * 86400 -
                                                             moment.zone.value_or(0);
        positions_.push_back(static_cast<double>(whole) +
                             (unit <= Unit::seconds ? moment.seconds : 0));
    }
    step_ = usual_step();
}

double Calendar::usual_step() const {
    std::vector<double> steps;
    for (size_t at = 1; at < positions_.size(); ++at)
        steps.push_back(positions_[at] - positions_[at - 1]);
    if (steps.empty()) return 0;
    const auto median = steps.begin() + (std::ssize(steps) - 1) / 2;
    std::ranges::nth_element(steps, median);
    return *median;
}

std::optional<size_t> Calendar::first_out_of_order() const {
    const auto before = std::ranges::adjacent_find(positions_, std::greater_equal());
    if (before == positions_.end()) return std::nullopt;
    return before - positions_.begin() + 1;
}

std::vector<size_t> Calendar::gaps() const {
    std::vector<size_t> gaps;
    for (size_t at = 1; at < positions_.size(); ++at)
        if (positions_[at] - positions_[at - 1] > 1.5 * step_) gaps.push_back(at);
    return gaps;
}

std::optional<size_t> Calendar::first_short_step() const {
    for (size_t at = 1; at < positions_.size(); ++at)
        if (positions_[at] - positions_[at - 1] <= step_ / 2) return at;
    return std::nullopt;
}

std::string Calendar::date_after(int64_t steps) const {
    const double ahead = step_ * static_cast<double>(steps);
    if (step_ == 0 || (last_.has_year && !last_.has_century)) return "";
    if (unit_ == Unit::numbers) return number_text(last_.seconds + ahead);
    constexpr double most_years = 10'000;
    const double in_a_year = unit_ == Unit::months     ? 12
                             : unit_ == Unit::weekdays ? 260
                                                       : 365 * day_seconds;
    if (ahead > most_years * in_a_year) return "";
    Moment next = last_;
    if (unit_ == Unit::seconds) {
        const double seconds = std::round((last_.seconds + ahead) * 1e6) / 1e6;
        const double days = std::floor(seconds / day_seconds);
        next.set_days(last_.days() + static_cast<int64_t>(days));
        next.seconds = seconds - days * day_seconds;
        return next.text();
    }
    const auto position = static_cast<int64_t>(positions_.back() + ahead);
    if (unit_ == Unit::weekdays) {
        next.set_days(position / 5 * 7 + position % 5 - days_to_monday);
    } else {
        next.year = static_cast<int>(position / 12);
        next.month = static_cast<int>(position % 12) + 1;
        next.day = std::min(usual_day_, next.days_in_month());
    }
    return next.text();
}
