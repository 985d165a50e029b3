// The sizes of tiles for each kind of device, and the costs by which tiling.hpp compares them.
#pragma once

#include "base/sizes.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

namespace rnnc::opencl {

// These two fix the order of every sum (kernels/product.cl).
inline constexpr int64_t strip_depth = 16;
inline constexpr int64_t most_parts = 16;
// In local memory, between the sources of neighbouring parts.
inline constexpr int64_t part_gap = 4;

// The ways in which one launch takes a product. Stacked is sliced with more rows to a group, which
// reads the weights less often but gives fewer groups.
enum class Method { sliced, stacked, tiled };
inline constexpr std::array methods{Method::sliced, Method::stacked, Method::tiled};
inline constexpr std::array method_names{"sliced", "stacked", "tiled"};

struct Tuning {
    int64_t side;        // a group has side x side items
    int64_t tile_each;   // an item of a tiled product has this many rows, and about as many columns
    int64_t sliced_rows; // these two are of a group
    int64_t stacked_rows;

    int64_t most_held; // weights that an item keeps in registers from step to step
    // Groups may wait for each other. That needs a device on which a group that has started keeps
    // running, and whose volatile words of 64 bits are whole and reach all groups.
    bool has_teams;
    // The kernel for many steps is built for each layer's own sizes. That shortens a step, and
    // costs a compilation.
    bool specializes;
    // Operands wait in registers while a group meets. A CPU's driver would store each one, since it
    // takes the items in turn.
    bool reads_ahead;

    // The unit of cost is one multiply-add by every item of a group.
    double load_cost; // of a weight, straight from global memory
    double finish_cost;
    double launch_cost;

    // The most that a compute unit does in one launch. By the costs below, that is some
    // milliseconds on a large GPU, so one that is a hundred times slower stays clear of its
    // watchdog too.
    double most_cost = 1 << 22;

    // How often a group looks for the rest of its team, before it goes on without them.
    int64_t patience = 1 << 15;

    std::optional<Method> only_method{}; // for tests

    constexpr int64_t items() const { return side * side; }

    // With a quarter of the items, for a device or a kernel that cannot have so many.
    constexpr Tuning narrowed() const {
        Tuning narrower = *this;
        narrower.side /= 2;
        narrower.stacked_rows = 8; // which also halves the local memory
        narrower.launch_cost *= 4; // since the unit of cost shrinks with the group
        return narrower;
    }
};

// A sliced product needs an item for each part.
inline constexpr int64_t least_items = most_parts;

// clang-format off
//                                     side  tile  sliced  stacked  held  teams  specializes  ahead  load  finish  launch
inline constexpr Tuning nvidia_tuning {  16,    4,      4,      16,  192,  true,        true,  true,    8,    200,   3500};
inline constexpr Tuning gpu_tuning    {  16,    4,      4,      16,  128, false,        true,  true,    8,    200,   3500};
inline constexpr Tuning cpu_tuning    {  16,    4,      4,      16,  128, false,       false, false,    1,    100,   5000};
// clang-format on
inline constexpr Tuning small_gpu_tuning = gpu_tuning.narrowed();

// How much one launch may do. Longer work is cut into several launches, for two reasons.
//
// A GPU's watchdog resets it once a launch has taken about two seconds.
//
// Mesa's llvmpipe gives each item one count of 65,535 turns for all its loops together. Once that
// is spent, every loop ends after its first turn, and no error is reported.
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
