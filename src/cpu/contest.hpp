// Finds out by trying whether threads help with calls of one size. Where they meet every few
// microseconds, that depends on how far apart the system has put them, which no cost model can know
// and which changes while a program runs.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

namespace rnnc::cpu {

// One side leads and takes the calls. Now and then the other gets a short trial.
class Contest {
public:
    bool wants_threads() const { return threads_lead_ != is_in_trial_; }
    // Of a call that did as that said. `work` estimates its nanoseconds on one thread.
    void record(int64_t nanoseconds, int64_t work);

private:
    static constexpr int32_t timed_calls = 5;

    float median() const;
    bool lead_is_over() const;
    bool trial_is_over() const;

    bool threads_lead_ = true;
    bool is_in_trial_ = false;
    int32_t wins_ = 0;  // of the leader, in a row
    int32_t doubt_ = 0; // grows while the leader is slower than its rival last was
    // Of this lead or this trial.
    int64_t calls_ = 0;
    int64_t nanoseconds_ = 0;
    // A cost is a call's time over its estimate.
    float leaders_cost_ = 0;
    float rivals_cost_ = INFINITY;
    std::array<float, timed_calls> latest_{};
};

} // namespace rnnc::cpu
