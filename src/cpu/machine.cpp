#include "cpu/machine.hpp"

#include "base/sizes.hpp"
#include "cpu/openmp.hpp"
#include "cpu/x64/kernels.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

namespace rnnc::cpu {
namespace {

// On Arm, glibc reports 0.
int64_t cache_bytes(int name, int64_t typical) {
    const int64_t bytes = sysconf(name);
    return bytes > 0 ? bytes : typical;
}

// Version 2 of cgroups has both numbers in one file, and version 1 a file for each.
int64_t cores_granted_to(const std::string &group) {
    int64_t quota = 0;
    int64_t period = 0;
    std::ifstream(concat("/sys/fs/cgroup", group, "/cpu.max")) >> quota >> period;
    std::ifstream(concat("/sys/fs/cgroup/cpu", group, "/cpu.cfs_quota_us")) >> quota;
    std::ifstream(concat("/sys/fs/cgroup/cpu", group, "/cpu.cfs_period_us")) >> period;
    return quota > 0 && period > 0 ? std::max<int64_t>(quota / period, 1) : max_threads;
}

// A quota does not show in the affinity mask, and threads past it only stall. It may be set on the
// process's own group, or on any above that.
int64_t cores_in_quota() {
    int64_t cores = cores_granted_to("");
    std::ifstream groups("/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        const auto fields = split(line, ':'); // a number, the controllers, the group
        if (fields.size() != 3) continue;
        if (!fields[1].empty() && std::ranges::count(split(fields[1], ','), "cpu") == 0) continue;
        for (std::string group(fields[2]); group.size() > 1 && group[0] == '/';
             group.resize(group.rfind('/')))
            cores = std::min(cores, cores_granted_to(group));
    }
    return cores;
}

bool is_intel() {
#if defined(__x86_64__)
    return __builtin_cpu_is("intel");
#else
    return false;
#endif
}

// The Xeons that have AMX spread their cores over a mesh on several dies.
double distance_between_cores() { return x64::widest_isa() == Isa::amx ? 3 : 1; }

} // namespace

Machine Machine::detect() {
    constexpr int64_t kib = 1024;
    return {static_cast<int>(std::min<int64_t>(default_thread_count(), cores_in_quota())),
            cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 * kib),
            cache_bytes(_SC_LEVEL2_CACHE_SIZE, 512 * kib),
            cache_bytes(_SC_LEVEL3_CACHE_SIZE, 8192 * kib),
            is_intel(),
            distance_between_cores()};
}

} // namespace rnnc::cpu
