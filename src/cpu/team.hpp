// One thread's view of the threads that take some rows through a program together. They all make
// the same sequence of *phases*, and meet between them. Which thread does a piece of work never
// changes its bits.
#pragma once

#include "os/memory.hpp"

#include <atomic>
#include <utility>

namespace rnnc::cpu {

// Where the threads of a call meet. That costs a few cache-line transfers, where OpenMP's own
// barrier costs a system call.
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
        if (threads.size() == 1) return;
        announce();
        await(threads, count_);
    }

    // Threads that have met in different groups agree on a count again by skipping ahead.
    int64_t count() const { return count_; }
    void skip_to(int64_t count) { count_ = count; }

    // The two halves of a barrier, for a thread that has only to give, or only to take.
    void announce() { arrivals_[thread_].count.store(count_, std::memory_order_release); }
    void await(Range threads, int64_t count);

    int64_t nanoseconds_waited() const { return nanoseconds_waited_; }

private:
    void wait_long_for(const Arrivals &other, int64_t count);

    Arrivals *arrivals_;
    int64_t thread_;
    int64_t count_ = 0;
    int64_t nanoseconds_waited_ = 0;
};

// One of the threads that share some work.
struct Share {
    int thread;
    int threads;
    Barrier &barrier;
};

// The number of the next task that nobody has claimed.
struct alignas(2 * cache_line_bytes) Tickets {
    std::atomic<int64_t> next{0};
};

class Team {
public:
    // With tickets, large pieces of work go to whoever is free. Without, each member keeps the same
    // share from call to call, and so its weights in its own cache.
    Team(Range threads, int64_t thread, Barrier &barrier, Tickets *tickets = nullptr)
        : threads(threads), member(thread - threads.first), barrier(barrier), tickets_(tickets) {}

    int64_t size() const { return threads.size(); }
    Range share(int64_t count) const { return share_of(count, member, size()); }

    void meet() { barrier.wait_for(threads); }
    // A phase reads what others wrote in the one before. The last needs no barrier after it.
    void begin_phase() {
        if (std::exchange(has_begun_, true)) meet();
    }

    bool has_tickets() const { return tickets_ != nullptr; }
    // Every member asks this about every task, in the same order, and one of them hears true.
    bool claims_next_task() {
        if (ticket_ < task_) ticket_ = tickets_->next.fetch_add(1, std::memory_order_relaxed);
        return task_++ == ticket_;
    }

    const Range threads;
    const int64_t member;
    Barrier &barrier;

private:
    Tickets *tickets_;
    bool has_begun_ = false;
    int64_t task_ = 0;
    int64_t ticket_ = -1;
};

} // namespace rnnc::cpu
