// The only user of OpenMP, and all that differs in a build without it.
#pragma once

namespace rnnc {

// What each thread of a call runs. `granted` is how many of them there are.
struct ThreadBody {
    void (*function)(void *context, int thread, int granted);
    void *context;

    void operator()(int thread, int granted) const { function(context, thread, granted); }
};

extern const bool has_openmp;

// The cores in this thread's affinity mask, or OMP_NUM_THREADS if that is less.
int default_thread_count();

// One parallel region, in which the caller is thread 0. OpenMP may grant fewer threads, and is
// asked only for those that the system can start.
void run_on_openmp(int threads, ThreadBody body);

} // namespace rnnc
