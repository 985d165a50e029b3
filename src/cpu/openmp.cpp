#include "cpu/openmp.hpp"

#ifdef _OPENMP
#include <algorithm>
#include <omp.h>
#else
#include <sched.h>
#endif

namespace rnnc::cpu {

#ifdef _OPENMP

const bool has_openmp = true;

int default_thread_count() { return std::min(omp_get_max_threads(), omp_get_num_procs()); }

void run_on_openmp(int threads, ThreadBody body) {
#pragma omp parallel num_threads(threads) default(none) firstprivate(body)
    body(omp_get_thread_num(), omp_get_num_threads());
}

#else

const bool has_openmp = false;

int default_thread_count() {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void run_on_openmp(int /*threads*/, ThreadBody body) { body(0, 1); }

#endif

} // namespace rnnc::cpu
