#include "os/processor.hpp"

#include "base/sizes.hpp"
#include "os/linux/kernel_file.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace rnnc {
namespace {

// Version 2 of cgroups has both numbers in one file, and version 1 a file for each.
int64_t cores_granted_to(const std::string &group) {
    std::string text = kernel_file_text(concat("/sys/fs/cgroup", group, "/cpu.max"));
    if (text.empty())
        text =
            concat(kernel_file_text(concat("/sys/fs/cgroup/cpu", group, "/cpu.cfs_quota_us")), " ",
                   kernel_file_text(concat("/sys/fs/cgroup/cpu", group, "/cpu.cfs_period_us")));
    const auto numbers = split(text, ' ');
    const int64_t quota = parse_number<int64_t>(numbers.front()).value_or(0);
    const int64_t period = parse_number<int64_t>(numbers.back()).value_or(0);
    return quota > 0 && period > 0 ? std::max<int64_t>(quota / period, 1) : max_threads;
}

} // namespace

// On Arm, glibc reports 0.
int64_t cache_bytes(int level, int64_t typical) {
    constexpr std::array names{_SC_LEVEL1_DCACHE_SIZE, _SC_LEVEL2_CACHE_SIZE,
                               _SC_LEVEL3_CACHE_SIZE};
    const int64_t bytes = sysconf(names.at(level - 1));
    return bytes > 0 ? bytes : typical;
}

// It may be set on the process's own group, or on any above that.
int64_t cores_in_quota() {
    int64_t cores = cores_granted_to("");
    const std::string groups = kernel_file_text("/proc/self/cgroup");
    for (const std::string_view line : split(groups, '\n')) {
        const auto fields = split(line, ':'); // a number, the controllers, the group
        if (fields.size() != 3) continue;
        if (!fields[1].empty() && std::ranges::count(split(fields[1], ','), "cpu") == 0) continue;
        for (std::string group(fields[2]); group.size() > 1 && group[0] == '/';
             group.resize(group.rfind('/')))
            cores = std::min(cores, cores_granted_to(group));
    }
    return cores;
}

bool request_amx() {
#if defined(__x86_64__)
    constexpr int request_permission = 0x1023; // ARCH_REQ_XCOMP_PERM, which older headers lack
    constexpr int tile_data = 18;
    return syscall(SYS_arch_prctl, request_permission, tile_data) == 0;
#else
    return false;
#endif
}

} // namespace rnnc
