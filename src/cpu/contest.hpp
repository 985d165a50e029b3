// Finds out by trying whether threads help with calls of one size. Where they meet every few
// microseconds, that depends on how far apart the system has put them, which no cost model can know
// and which changes while a program runs.
#pragma once

#include <array>
#include <cstdint>

namespace rnnc::cpu {

// One side leads and takes the calls. Now and then the other gets a trial of a few.
class Contest {
public:
    bool wants_threads() const { return threads_lead_ != is_in_trial_; }
    // Of a call that did as that said: its time over its estimate.
    void record(float cost);

private:
    // A trial's first calls find cold caches and sleeping threads, and do not count.
    static constexpr int32_t warming_calls = 2;
    static constexpr int32_t timed_calls = 5;
    static constexpr int32_t shortest_lead = 16;

    float median() const;

    bool threads_lead_ = true;
    bool is_in_trial_ = false;
    int32_t lead_ = shortest_lead; // in calls, from one trial to the next
    int32_t calls_ = 0;            // of this lead or this trial
    int32_t doubt_ = 0;            // grows while the leader is slower than its rival last was
    float leaders_cost_ = 0;
    float rivals_cost_ = 0;
    std::array<float, timed_calls> latest_{};
};

} // namespace rnnc::cpu
