#include "os/openmp.hpp"

#ifdef _OPENMP
#include "os/threads.hpp"

#include <algorithm>
#include <omp.h>
#else
#include <sched.h>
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

    int granted = 1;
#pragma omp parallel num_threads(threads) default(none) firstprivate(body) shared(granted)
    {
        if (omp_get_thread_num() == 0) granted = omp_get_num_threads();
        body(omp_get_thread_num(), omp_get_num_threads());
    }
    if (!is_nested) last_team = granted;
}

#else

const bool has_openmp = false;

int default_thread_count() {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_on_openmp(int /*threads*/, ThreadBody body) { body(0, 1); }

#endif

} // namespace rnnc
