#include "cpu/team.hpp"

#include "base/clock.hpp"
#include "os/threads.hpp"

#include <thread>

namespace rnnc::cpu {

void Barrier::await(Range threads, int64_t count) {
    constexpr int untimed_spins = 32;
    for (int64_t other = threads.first; other < threads.last; ++other) {
        if (other == thread_) continue;
        for (int spins = 0; arrivals_[other].count.load(std::memory_order_acquire) < count;) {
            if (++spins > untimed_spins) wait_long_for(arrivals_[other], count);
            pause_core();
        }
    }
}

// The other thread may be waiting for this very core, so spinning has a bound.
void Barrier::wait_long_for(const Arrivals &other, int64_t count) {
    constexpr int64_t longest_spin_nanoseconds = 20'000;
    const int64_t start = now_in_nanoseconds();
    int64_t waited = 0;
    while (other.count.load(std::memory_order_relaxed) < count) {
        if (waited > longest_spin_nanoseconds) std::this_thread::yield();
        pause_core();
        waited = now_in_nanoseconds() - start;
    }
    nanoseconds_waited_ += waited;
}

} // namespace rnnc::cpu
