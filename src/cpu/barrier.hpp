// Where the threads of a call meet. That costs a few cache-line transfers, where OpenMP's own
// barrier costs a system call.
#pragma once

#include "os/memory.hpp"

#include <atomic>

namespace rnnc::cpu {

// How many barriers a thread has reached. Two lines apart, since CPUs fetch lines in pairs.
struct alignas(2 * cache_line_bytes) Arrivals {
    std::atomic<int64_t> count{0};
};

// One thread's side of the barriers of a call.
class Barrier {
public:
    Barrier(Arrivals *arrivals, int64_t thread) : arrivals_(arrivals), thread_(thread) {}

    // `threads` includes this one, and all of them must have the same count.
    void wait_for(Range threads) {
        ++count_;
        if (threads.size() > 1) meet(threads);
    }

    // Threads that have met in different groups agree on a count again by skipping ahead.
    int64_t count() const { return count_; }
    void skip_to(int64_t count) { count_ = count; }

    int64_t nanoseconds_waited() const { return nanoseconds_waited_; }

private:
    void meet(Range threads);
    void wait_long_for(const Arrivals &other);

    Arrivals *arrivals_;
    int64_t thread_;
    int64_t count_ = 0;
    int64_t nanoseconds_waited_ = 0;
};

} // namespace rnnc::cpu
