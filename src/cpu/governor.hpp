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

    // `work` estimates the call's time on one thread; `callers` counts this one.
    int allow(int most_threads, int64_t now, int64_t work, int callers) const;

    struct Outcome {
        int64_t start;
        int64_t end;
        int threads;
        int64_t working; // how long the calling thread was not waiting for the others
    };
    void record(const Outcome &outcome);

private:
    double idle_before(int64_t now) const;
    double fading_until(int64_t now) const;

    bool spares_idle_time_;
    int64_t last_end_ = INT64_MIN / 2;
    double recent_work_ = 0;
    double recent_idle_ = 0;
    int64_t time_saved_ = 0;
    int64_t pause_per_loss_ = 1;
    int64_t alone_until_ = INT64_MIN;
};

} // namespace rnnc::cpu
