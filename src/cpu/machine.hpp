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
    // Intel's cores widen f16 and bf16 on the ports that multiply, and AMD's beside them.
    bool widening_holds_up_multiplies = false;
    double core_distance = 1; // how much longer than on most machines two cores take to meet
};

} // namespace rnnc::cpu
