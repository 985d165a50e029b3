#include "cpu/contest.hpp"

#include "base/heap_sort.hpp"

#include <algorithm>
#include <utility>

namespace rnnc::cpu {
namespace {

constexpr int64_t millisecond_of_calls = 1'000'000;
// A core that has slept takes a millisecond or two to reach its speed. Caches fill in a call or
// two.
constexpr int64_t warming_time = 4 * millisecond_of_calls;
constexpr int64_t warming_calls = 2;
// Each win makes the lead four times as long, so that trials soon are too rare to reach a 99th
// percentile. Those of threads are the longer ones, and so come later.
constexpr int64_t first_lead_calls = 16;
constexpr int64_t first_lead_of_one_thread = 16 * warming_time;
constexpr int64_t longest_lead = 2000 * millisecond_of_calls;
constexpr int32_t most_wins = 5;
// Doubt brings a trial forward if, for long, over three calls in four have been slow.
constexpr int32_t most_doubt = 48;
constexpr int32_t relief = 3;
// A tie goes to one thread, which leaves a core free.
constexpr float handicap_of_threads = 1.03F;

} // namespace

float Contest::median() const {
    std::array sorted = latest_;
    heap_sort(sorted);
    return sorted[timed_calls / 2];
}

bool Contest::lead_is_over() const {
    const int64_t first = threads_lead_ ? warming_time : first_lead_of_one_thread;
    if (nanoseconds_ < first) return false;
    return doubt_ >= most_doubt || (calls_ >= first_lead_calls << 2 * wins_ &&
                                    nanoseconds_ >= std::min(first << 2 * wins_, longest_lead));
}

bool Contest::trial_is_over() const {
    return calls_ >= warming_calls + timed_calls && (threads_lead_ || nanoseconds_ >= warming_time);
}

void Contest::record(int64_t nanoseconds, int64_t work) {
    const float cost = static_cast<float>(nanoseconds) / static_cast<float>(work) *
                       (wants_threads() ? handicap_of_threads : 1);
    latest_[calls_++ % timed_calls] = cost;
    nanoseconds_ += nanoseconds;
    if (!is_in_trial_) {
        doubt_ = std::clamp(doubt_ + (cost > rivals_cost_ ? 1 : -relief), 0, most_doubt);
        if (!lead_is_over()) return;
        leaders_cost_ = median();
    } else {
        if (!trial_is_over()) return;
        rivals_cost_ = median();
        wins_ = std::min(wins_ + 1, most_wins);
        if (rivals_cost_ < leaders_cost_) {
            std::swap(rivals_cost_, leaders_cost_);
            threads_lead_ = !threads_lead_;
            wins_ = 0;
        }
    }
    is_in_trial_ = !is_in_trial_;
    calls_ = nanoseconds_ = doubt_ = 0;
}

} // namespace rnnc::cpu
