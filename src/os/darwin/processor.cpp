#include "os/processor.hpp"

#include "base/sizes.hpp"

#include <sys/sysctl.h>

#include <array>

namespace rnnc {

int64_t cache_bytes(int level, int64_t typical) {
    constexpr std::array names{"hw.l1dcachesize", "hw.l2cachesize", "hw.l3cachesize"};
    int64_t bytes = 0;
    size_t size = sizeof bytes;
    sysctlbyname(names.at(level - 1), &bytes, &size, nullptr, 0);
    return bytes > 0 ? bytes : typical;
}

// macOS has no such quotas.
int64_t cores_in_quota() { return max_threads; }

bool request_amx() { return false; }

} // namespace rnnc
