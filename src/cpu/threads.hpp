// Where a session's threads come from: OpenMP, or else the caller's pool.
#pragma once

#include "os/openmp.hpp"
#include "os/threads.hpp"
#include "runtime/backend.hpp"

namespace rnnc::cpu {

class Threads {
public:
    Threads() = default;
    // With `needs_amx`, those of the pool's threads that avoid AMX take no part.
    Threads(const ThreadPool &pool, bool needs_amx)
        : pool_(pool), needs_amx_(needs_amx), most_(pool.threads), forks_at_start_(forks) {}

    // In a child after fork the threads are gone, but their owner would still wait for them.
    int most() const {
        return forks.load(std::memory_order_relaxed) == forks_at_start_ ? most_ : 1;
    }

    // Calls body(thread, threads granted) on each. All that are granted run at once, so they may
    // wait for each other. `work` estimates the nanoseconds that one thread would take.
    template <class Body>
    void run(int threads, int64_t work, Body body) const {
        const ThreadBody erased{[](void *context, int thread, int granted) {
                                    (*static_cast<Body *>(context))(thread, granted);
                                },
                                &body};
        if (pool_.run == nullptr) return run_on_openmp(threads, erased);
        run_on_pool(threads, work, erased);
    }

private:
    void run_on_pool(int threads, int64_t work, ThreadBody body) const;

    ThreadPool pool_;
    bool needs_amx_ = false;
    int most_ = has_openmp ? max_threads : 1;
    int forks_at_start_ = 0;
};

} // namespace rnnc::cpu
