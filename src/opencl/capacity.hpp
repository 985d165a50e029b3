// How much one launch may do. Longer work is cut into several launches, for two reasons.
//
// A GPU's watchdog resets it once a launch has taken about two seconds.
//
// Mesa's llvmpipe gives each item one count of 65,535 turns for all its loops together. Once that
// is spent, every loop ends after its first turn, and no error is reported.
#pragma once

#include <algorithm>
#include <cstdint>

namespace rnnc::opencl {

// What one group does in a launch.
struct Effort {
    double cost = 0;   // in the unit of tuning.hpp
    int64_t turns = 0; // at most, of all of an item's loops, if the compiler unrolls none
};

// The turns of a `for` loop whose body has loops of `inner` turns. llvmpipe runs the body once
// more, with its items masked, when the condition fails.
constexpr int64_t loop_turns(int64_t trips, int64_t inner = 0) { return (trips + 1) * (1 + inner); }

struct Capacity {
    bool holds(Effort effort) const {
        return effort.cost <= most.cost && effort.turns <= most.turns;
    }

    // How often a group may repeat something in one launch, after `first_turns`. The cost allows it
    // at least once, but the turns may not.
    int64_t repeats(Effort each, int64_t first_turns = 0) const {
        return std::min(repeats(each.cost),
                        std::max<int64_t>(most.turns - first_turns, 0) / each.turns);
    }
    int64_t repeats(double cost) const {
        return std::max<int64_t>(static_cast<int64_t>(most.cost / cost), 1);
    }

    int64_t compute_units; // how many groups run side by side at full speed
    Effort most;
};

} // namespace rnnc::opencl
