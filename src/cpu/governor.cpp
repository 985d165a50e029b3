#include "cpu/governor.hpp"

#include <algorithm>
#include <utility>

namespace rnnc::cpu {
namespace {

constexpr int64_t millisecond = 1'000'000;

// After a parallel region, OpenMP's threads spin for about this long before they sleep.
constexpr int64_t idle_spin = 10 * millisecond;
// That spinning may cost this much for each unit of useful work.
constexpr double idle_allowance = 0.4;
constexpr double memory_span = 10 * millisecond;

constexpr int64_t long_pause = millisecond;
constexpr int64_t most_waved_through = 255;

// A loss is forgiven up to what threads have lately saved, and a little more for starting them.
constexpr int64_t most_saved = 20 * millisecond;
constexpr int64_t trial_allowance = millisecond;
// Past that, the session runs alone for a multiple of the loss. The multiple grows while trials
// keep failing, until they cost a few percent.
constexpr int64_t pause_growth = 4;
constexpr int64_t most_pause_per_loss = 64;
constexpr int64_t longest_pause = 4000 * millisecond;

} // namespace

double Governor::idle_before(int64_t now) const {
    return static_cast<double>(std::min(now - last_end_, idle_spin));
}

double Governor::fading_until(int64_t now) const {
    return memory_span / (memory_span + static_cast<double>(now - last_end_));
}

int Governor::allow(int most_threads, int64_t now, int64_t work, int callers) const {
    if (now < alone_until_) return 1;
    const int fair_share = std::max(most_threads / callers, 1);
    if (!spares_idle_time_) return fair_share;
    const double all_work = recent_work_ * fading_until(now) + static_cast<double>(work);
    const double idle = recent_idle_ * fading_until(now) + idle_before(now);
    const double helpers = idle_allowance * all_work / (idle + 1);
    return static_cast<int>(std::min<double>(1 + helpers, fair_share));
}

void Governor::record(const Outcome &outcome) {
    const int64_t pause =
        (outcome.start - last_end_) / (std::exchange(calls_waved_through_, 0) + 1);
    calls_to_wave_through_ =
        spares_idle_time_ && outcome.threads == 1 && pause > long_pause ? most_waved_through : 0;

    const int64_t work = outcome.working * outcome.threads;
    const double fading = fading_until(outcome.end);
    recent_idle_ = recent_idle_ * fading + idle_before(outcome.start);
    recent_work_ = recent_work_ * fading + static_cast<double>(work);
    last_end_ = outcome.end;

    time_saved_ = std::min(time_saved_ + work - (outcome.end - outcome.start), most_saved);
    if (time_saved_ == most_saved) pause_per_loss_ = 1;
    if (time_saved_ >= -trial_allowance) return;
    alone_until_ = outcome.end + std::min(-time_saved_ * pause_per_loss_, longest_pause);
    pause_per_loss_ = std::min(pause_per_loss_ * pause_growth, most_pause_per_loss);
    time_saved_ = 0;
}

} // namespace rnnc::cpu
