#include "cpu/contest.hpp"

#include <algorithm>
#include <utility>

namespace rnnc::cpu {
namespace {

// Each trial that changes nothing lengthens the lead, until trials are too rare to reach a 99.9th
// percentile.
constexpr int32_t lead_growth = 4;
constexpr int32_t longest_lead = 1 << 14;
// Doubt brings a trial forward if, for long, over three calls in four have been slow.
constexpr int32_t most_doubt = 48;
constexpr int32_t relief = 3;
// A tie goes to one thread, which leaves a core free.
constexpr float handicap_of_threads = 1.03F;

} // namespace

float Contest::median() const {
    std::array sorted = latest_;
    std::ranges::sort(sorted);
    return sorted[timed_calls / 2];
}

void Contest::record(float cost) {
    if (wants_threads()) cost *= handicap_of_threads;
    latest_[calls_++ % timed_calls] = cost;
    if (!is_in_trial_) {
        doubt_ = cost > rivals_cost_ ? doubt_ + 1 : std::max(doubt_ - relief, 0);
        if (calls_ < lead_ && doubt_ < most_doubt) return;
        leaders_cost_ = median();
    } else {
        if (calls_ < warming_calls + timed_calls) return;
        rivals_cost_ = median();
        lead_ = std::min(lead_ * lead_growth, longest_lead);
        if (rivals_cost_ < leaders_cost_) {
            std::swap(rivals_cost_, leaders_cost_);
            threads_lead_ = !threads_lead_;
            lead_ = shortest_lead;
        }
    }
    is_in_trial_ = !is_in_trial_;
    calls_ = doubt_ = 0;
}

} // namespace rnnc::cpu
