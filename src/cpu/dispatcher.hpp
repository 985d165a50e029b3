// Starts a session's threads, as many as its governor allows, and tells the governor how they did.
#pragma once

#include "base/clock.hpp"
#include "cpu/contest.hpp"
#include "cpu/governor.hpp"
#include "cpu/team.hpp"
#include "os/float_mode.hpp"
#include "os/openmp.hpp"
#include "os/threads.hpp"
#include "runtime/backend.hpp"

#include <bit>
#include <span>
#include <vector>

namespace rnnc::cpu {

// Where a session's threads come from: OpenMP, or else the caller's pool.
class Threads {
public:
    Threads() = default;
    // With `needs_amx`, those of the pool's threads that avoid AMX take no part.
    Threads(const ThreadPool &pool, bool needs_amx)
        : pool_(pool), needs_amx_(needs_amx), most_(pool.threads), forks_at_start_(forks) {}

    void require_amx() { needs_amx_ = true; }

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

class Dispatcher {
public:
    Dispatcher(int most_threads, int cores, bool spares_idle_time)
        : most_threads_(most_threads), cores_(std::max(most_threads, cores)),
          spares_idle_time_(spares_idle_time), governor_(spares_idle_time),
          arrivals_(most_threads) {}

    // Whether a pool's idle threads spin is its owner's affair.
    void use_pool(const ThreadPool &pool, bool needs_amx) {
        threads_ = pool.run != nullptr ? Threads(pool, needs_amx) : Threads();
        governor_ = Governor(spares_idle_time_ && pool.run == nullptr);
    }

    void require_amx() { threads_.require_amx(); }

    // Before the governor has its say.
    int usable_threads() const {
        return has_threads && most_threads_ > 1 ? std::min(most_threads_, threads_.most()) : 1;
    }
    int last_threads() const { return last_threads_; }
    void note_running_alone() { last_threads_ = 1; }
    bool waves_through(int64_t work) { return governor_.waves_through(work); }

    // For a call large enough for threads: calls run_with(how many it may use). `work` estimates
    // its nanoseconds on one, and `meetings` how often they would wait for each other.
    template <class RunWith>
    void govern(int64_t work, int64_t meetings, RunWith run_with) {
        const int64_t start = now_in_nanoseconds();
        const LargeCall call;
        work_ = work;
        waited_ = 0;
        const int allowed =
            std::min(governor_.allow(cores_, start, work, call.callers), usable_threads());
        const bool is_close = allowed > 1 && work / meetings < sure_gain;
        Contest &contest = contests_[std::bit_width<uint64_t>(work) % contests_.size()];
        run_with(is_close && !contest.wants_threads() ? 1 : allowed);
        const int64_t end = now_in_nanoseconds();
        governor_.record({start, end, last_threads_, end - start - waited_});
        if (is_close) contest.record(end - start, work);
    }

    // Calls body(thread, threads granted, its barrier) on each thread.
    template <class Body>
    void run(int threads, bool will_meet, Body body) {
        if (threads == 1) {
            note_running_alone();
            const FloatMode mode;
            Barrier unused(nullptr, 0);
            return body(0, 1, unused);
        }
        if (will_meet)
            for (Arrivals &arrivals : std::span(arrivals_).first(threads))
                arrivals.count.store(0, std::memory_order_relaxed);
        const int64_t start = now_in_nanoseconds();
        int64_t working = 0;
        threads_.run(threads, work_, [&](int thread, int granted) {
            const FloatMode mode;
            const int64_t own_start = thread == 0 ? now_in_nanoseconds() : 0;
            Barrier barrier(arrivals_.data(), thread);
            body(thread, granted, barrier);
            if (thread != 0) return;
            working = now_in_nanoseconds() - own_start - barrier.nanoseconds_waited();
            last_threads_ = granted;
        });
        waited_ = now_in_nanoseconds() - start - working;
    }

private:
    // With this many nanoseconds of work between meetings, threads gain wherever they are.
    static constexpr int64_t sure_gain = 40'000;

    // One of the calls in this process that are large enough for threads. They share its cores.
    struct LargeCall {
        LargeCall() = default;
        LargeCall(const LargeCall &) = delete;
        LargeCall &operator=(const LargeCall &) = delete;
        ~LargeCall() { count.fetch_sub(1, std::memory_order_relaxed); }

        static inline std::atomic<int> count{0};
        const int callers = count.fetch_add(1, std::memory_order_relaxed) + 1;
    };

    int most_threads_;
    int cores_;
    bool spares_idle_time_;
    Threads threads_;
    Governor governor_;
    std::array<Contest, 32> contests_{}; // for each power of two of the work
    std::vector<Arrivals> arrivals_;
    int last_threads_ = 0;
    int64_t work_ = 0;
    int64_t waited_ = 0; // by thread 0, for the others
};

} // namespace rnnc::cpu
