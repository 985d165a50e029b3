#include "cpu/threads.hpp"

#include "base/clock.hpp"
#include "base/text.hpp"

#include <omp.h>
#include <pthread.h>
#include <sched.h>

#include <fstream>

namespace rnnc::cpu {
namespace {

// For a library that is loaded only after the fork, too late for a handler.
bool has_forked_since_exec() {
    constexpr unsigned forked_without_exec = 0x40; // Linux's PF_FORKNOEXEC
    std::string status;
    std::getline(std::ifstream("/proc/self/stat"), status, '\0');
    // The flags are the seventh field after the program's name, which may hold anything.
    const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
    const int64_t flags = fields.size() > 7 ? parse_number<int64_t>(fields[7]).value_or(0) : 0;
    return (flags & forked_without_exec) != 0;
}

[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { has_forked = true; });

void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    asm volatile("yield");
#endif
}

} // namespace

int default_thread_count() { return std::min(omp_get_max_threads(), omp_get_num_procs()); }

std::atomic<bool> has_forked{has_forked_since_exec()};

void run_on_threads(int threads, void (*body)(void *, int, int), void *context) {
#pragma omp parallel num_threads(threads) default(none) firstprivate(body, context)
    body(context, omp_get_thread_num(), omp_get_num_threads());
}

void Barrier::meet(Range threads) {
    constexpr int untimed_spins = 32;
    arrivals_[thread_].count.store(count_, std::memory_order_release);
    for (int64_t other = threads.first; other < threads.last; ++other) {
        for (int spins = 0; arrivals_[other].count.load(std::memory_order_acquire) < count_;) {
            if (++spins > untimed_spins) wait_long_for(arrivals_[other]);
            relax();
        }
    }
}

// The other thread may be waiting for this very core, so spinning has a bound.
void Barrier::wait_long_for(const Arrivals &other) {
    constexpr int64_t longest_spin_nanoseconds = 20'000;
    const int64_t start = now_in_nanoseconds();
    int64_t waited = 0;
    while (other.count.load(std::memory_order_relaxed) < count_) {
        if (waited > longest_spin_nanoseconds) sched_yield();
        relax();
        waited = now_in_nanoseconds() - start;
    }
    nanoseconds_waited_ += waited;
}

} // namespace rnnc::cpu
