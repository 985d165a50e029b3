#include "cpu/machine.hpp"

#include "base/sizes.hpp"
#include "cpu/openmp.hpp"

#include <unistd.h>

#include <fstream>

namespace rnnc::cpu {
namespace {

// On Arm, glibc reports 0.
int64_t cache_bytes(int name, int64_t typical) {
    const int64_t bytes = sysconf(name);
    return bytes > 0 ? bytes : typical;
}

// A container's CPU limit does not show in its affinity mask, and threads past it only stall.
int64_t cores_in_quota() {
    int64_t quota = 0;
    int64_t period = 0;
    std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period;
    return quota > 0 && period > 0 ? std::max<int64_t>(quota / period, 1) : max_threads;
}

} // namespace

Machine Machine::detect() {
    constexpr int64_t kib = 1024;
    return {static_cast<int>(std::min<int64_t>(default_thread_count(), cores_in_quota())),
            cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 * kib),
            cache_bytes(_SC_LEVEL2_CACHE_SIZE, 512 * kib),
            cache_bytes(_SC_LEVEL3_CACHE_SIZE, 8192 * kib)};
}

} // namespace rnnc::cpu
