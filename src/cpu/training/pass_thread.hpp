// One thread's part in a training pass. A pass is a sequence of phases, the same on every thread.
// Which thread does a piece of work never changes its bits, so work may go to whoever is free.
#pragma once

#include "cpu/barrier.hpp"
#include "os/float_mode.hpp"

namespace rnnc::cpu {

// The number of the next task that nobody has claimed.
struct alignas(2 * cache_line_bytes) Tickets {
    std::atomic<int64_t> next{0};
};

class PassThread {
public:
    PassThread(int64_t index, int64_t count, Barrier &barrier, Tickets &tickets)
        : index(index), count(count), barrier(barrier), tickets_(tickets) {}

    // Ends a phase.
    void meet() { barrier.wait_for({0, count}); }
    bool is_first() const { return index == 0; }
    Range share(int64_t size) const { return share_of(size, index, count); }

    // Every thread asks this about every task, in the same order, and one of them hears true.
    bool claims_next_task() {
        if (ticket_ < task_) ticket_ = tickets_.next.fetch_add(1, std::memory_order_relaxed);
        return task_++ == ticket_;
    }

    const int64_t index;
    const int64_t count;
    Barrier &barrier;

private:
    Tickets &tickets_;
    int64_t task_ = 0;
    int64_t ticket_ = -1;
};

template <class Body>
void run_alone(Body body) {
    const FloatMode mode;
    Barrier unused(nullptr, 0);
    Tickets tickets;
    PassThread thread(0, 1, unused, tickets);
    body(thread);
}

} // namespace rnnc::cpu
