#include "cpu/machine.hpp"

#include "cpu/x64/kernels.hpp"
#include "os/openmp.hpp"
#include "os/processor.hpp"

#include <algorithm>

namespace rnnc::cpu {
namespace {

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
            cache_bytes(1, 32 * kib),
            cache_bytes(2, 512 * kib),
            cache_bytes(3, 8192 * kib),
            is_intel(),
            distance_between_cores()};
}

} // namespace rnnc::cpu
