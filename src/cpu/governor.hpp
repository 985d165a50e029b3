// Decides how many threads a session's next call may use, from what no cost model can know: how
// often it is called, who else is calling, and whether the other cores are really free.
#pragma once

#include <cstdint>

namespace rnnc::cpu {

// Times are in nanoseconds. It reads no clock itself, so that tests can make up a history.
class Governor {
public:
    // A user who names a thread count accepts the CPU time that idle threads burn.
    explicit Governor(bool spares_idle_time) : spares_idle_time_(spares_idle_time) {}

    // Short calls far apart run alone, and their caches are so cold that asking and recording would
    // add a tenth to them. So most of them skip both. `work` estimates the time on one thread.
    bool waves_through(int64_t work) {
        if (calls_to_wave_through_ == 0 || work > short_call) return false;
        --calls_to_wave_through_;
        ++calls_waved_through_;
        return true;
    }
    // `callers` counts this one.
    int allow(int most_threads, int64_t now, int64_t work, int callers) const;

    struct Outcome {
        int64_t start;
        int64_t end;
        int threads;
        int64_t working; // how long the calling thread was not waiting for the others
    };
    void record(const Outcome &outcome);

private:
    static constexpr int64_t short_call = 100'000;

    double idle_before(int64_t now) const;
    double fading_until(int64_t now) const;

    int64_t calls_to_wave_through_ = 0;
    int64_t calls_waved_through_ = 0;
    bool spares_idle_time_;
    int64_t last_end_ = INT64_MIN / 2;
    double recent_work_ = 0;
    double recent_idle_ = 0;
    int64_t time_saved_ = 0;
    int64_t pause_per_loss_ = 1;
    int64_t alone_until_ = INT64_MIN;
};

} // namespace rnnc::cpu
