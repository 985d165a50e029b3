#include "cpu/team.hpp"

#include "base/clock.hpp"
#include "os/threads.hpp"

#include <thread>

namespace rnnc::cpu {

void Barrier::meet(Range threads) {
    constexpr int untimed_spins = 32;
    arrivals_[thread_].count.store(count_, std::memory_order_release);
    for (int64_t other = threads.first; other < threads.last; ++other) {
        for (int spins = 0; arrivals_[other].count.load(std::memory_order_acquire) < count_;) {
            if (++spins > untimed_spins) wait_long_for(arrivals_[other]);
            pause_core();
        }
    }
}

// The other thread may be waiting for this very core, so spinning has a bound.
void Barrier::wait_long_for(const Arrivals &other) {
    constexpr int64_t longest_spin_nanoseconds = 20'000;
    const int64_t start = now_in_nanoseconds();
    int64_t waited = 0;
    while (other.count.load(std::memory_order_relaxed) < count_) {
        if (waited > longest_spin_nanoseconds) std::this_thread::yield();
        pause_core();
        waited = now_in_nanoseconds() - start;
    }
    nanoseconds_waited_ += waited;
}

} // namespace rnnc::cpu
