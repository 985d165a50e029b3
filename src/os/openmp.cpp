#include "os/openmp.hpp"

#ifdef _OPENMP
#include "os/threads.hpp"

#include <algorithm>
#include <atomic>
#include <omp.h>
#elif defined(__linux__)
#include <sched.h>
#else
#include <algorithm>
#include <thread>
#endif

namespace rnnc {

#ifdef _OPENMP

const bool has_openmp = true;

int default_thread_count() { return std::min(omp_get_max_threads(), omp_get_num_procs()); }

void run_on_openmp(int threads, ThreadBody body) {
    // libgomp keeps the threads of each caller's last team, and none for a nested one.
    thread_local int last_team = 1;
    if (omp_get_active_level() >= omp_get_max_active_levels()) return body(0, 1);
    const bool is_nested = omp_get_level() != 0;
    const int existing = is_nested ? 1 : last_team;
    threads = std::min(threads, omp_get_thread_limit());
    if (threads > existing) threads = existing + count_startable_threads(threads - existing);
    if (threads == 1) return body(0, 1);

    // In libgomp the last thread to leave makes a system call, which the caller's should be spared.
    constexpr int most_spins = 256;
    alignas(128) std::atomic<int> granted{0}; // once the caller's thread is done
#pragma omp parallel num_threads(threads) default(none) firstprivate(body) shared(granted)
    {
        const int thread = omp_get_thread_num();
        body(thread, omp_get_num_threads());
        if (thread == 0) granted.store(omp_get_num_threads(), std::memory_order_relaxed);
        for (int spins = 0; thread == 1 && spins < most_spins && granted == 0; ++spins)
            pause_core();
    }
    if (!is_nested) last_team = granted;
}

#else

const bool has_openmp = false;

int default_thread_count() {
#ifdef __linux__
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
#else
    return std::max(static_cast<int>(std::thread::hardware_concurrency()), 1);
#endif
}

void run_on_openmp(int /*threads*/, ThreadBody body) { body(0, 1); }

#endif

} // namespace rnnc
