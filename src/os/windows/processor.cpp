#include "os/processor.hpp"

#include "base/sizes.hpp"

#include <windows.h>

#include <algorithm>
#include <vector>

namespace rnnc {

int64_t cache_bytes(int level, int64_t typical) {
    using Entry = SYSTEM_LOGICAL_PROCESSOR_INFORMATION;
    DWORD bytes = 0;
    GetLogicalProcessorInformation(nullptr, &bytes);
    std::vector<Entry> entries(bytes / sizeof(Entry));
    if (!GetLogicalProcessorInformation(entries.data(), &bytes)) return typical;
    for (const Entry &entry : entries)
        if (entry.Relationship == RelationCache && entry.Cache.Level == level &&
            entry.Cache.Size != 0 &&
            (entry.Cache.Type == CacheData || entry.Cache.Type == CacheUnified))
            return entry.Cache.Size;
    return typical;
}

// A container is a job, whose cap is in hundredths of a percent of the whole machine.
int64_t cores_in_quota() {
    constexpr DWORD capped =
        JOB_OBJECT_CPU_RATE_CONTROL_ENABLE | JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP;
    JOBOBJECT_CPU_RATE_CONTROL_INFORMATION control{};
    if (!QueryInformationJobObject(nullptr, JobObjectCpuRateControlInformation, &control,
                                   sizeof control, nullptr) ||
        (control.ControlFlags & capped) != capped)
        return max_threads;
    const int64_t cores = GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
    return std::max<int64_t>(cores * control.CpuRate / 10000, 1);
}

// Windows needs no request: if it saves the tiles at all, every process may use them.
bool request_amx() {
    constexpr int tile_data = 18;
    return (GetEnabledXStateFeatures() >> tile_data & 1) != 0;
}

} // namespace rnnc
