// What the CPU engine needs of the system to run threads: how to wait for one, how many can be had,
// and whether a fork has taken them away. openmp.hpp starts them.
#pragma once

#include <atomic>

namespace rnnc {

// Where it is false, the link drops the code that shares work.
#ifdef RNN_WITHOUT_THREADS
inline constexpr bool has_threads = false;
#else
inline constexpr bool has_threads = true;
#endif

// For each turn of a loop that waits for another core.
inline void pause_core() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
}

// How many more threads, up to `wanted`, can exist at once with OpenMP's size of stack. They are
// gone again when it returns. libgomp ends the process where it cannot start a thread, as under a
// limit on memory or on processes, so this is asked first.
int count_startable_threads(int wanted);

// How many forks lie between the program's start and this process. A child has none of its parent's
// threads, but their owner would still wait for them.
extern std::atomic<int> forks;

} // namespace rnnc
