// What the schedules need to know about this computer.
#pragma once

#include <cstdint>

namespace rnnc::cpu {

struct Machine {
    static Machine detect();

    int threads;
    int64_t level1_bytes; // of each core
    int64_t level2_bytes;
    int64_t level3_bytes; // shared
};

} // namespace rnnc::cpu
