// How the threads of one call share its work, chosen by a cost model.
//
// The rows are split between teams, which never meet. Within a team, a layer is run by a crew, or
// by one crew for each direction. A crew splits the units, so that each member keeps its own
// weights in its own cache, and meets after every stage. No sum is ever split.
#pragma once

#include "cpu/compiled_stack.hpp"
#include "cpu/machine.hpp"

namespace rnnc::cpu {

struct Crews {
    int count = 1; // 2: one for each direction
    int size = 1;
};

struct Schedule {
    explicit Schedule(const CompiledStack &stack, int most_crews = 2)
        : most_crews(most_crews), crews(stack.layers.size()) {}

    int threads() const { return teams * team_size; }
    std::string describe() const;

    int most_crews; // 1: the directions always take turns
    int teams = 1;
    int team_size = 1;
    std::vector<Crews> crews;           // for each layer
    int64_t one_thread_nanoseconds = 0; // an estimate
};

// A crew member's units; empty if there are too few to go round.
inline Range vector_share(const CompiledStage &stage, int64_t member, int64_t crew_size) {
    if (crew_size == 1) return {0, stage.vector_count};
    const Range grains =
        share_of(divide_up(stage.vector_count, stage.vector_grain), member, crew_size);
    return {grains.first * stage.vector_grain,
            std::min(grains.last * stage.vector_grain, stage.vector_count)};
}

// A layer without state may be split by position instead, once each member has many.
inline bool splits_positions(const CompiledLayer &layer, int64_t positions, int64_t crew_size) {
    constexpr int64_t least_each = 12;
    return !layer.sizes.is_recurrent() && positions >= least_each * crew_size;
}

// Whether a layer with this many rows takes its input's product ahead, for many steps at once.
bool should_hoist(const CompiledLayer &layer, int64_t rows, const Machine &machine);

// Whether one thread's kernel may go through many steps by itself. That saves the way in and out,
// which tells only when the weights are so few that they need no walking back and forth.
inline bool should_loop_in_kernel(const CompiledStack &stack, const CompiledDirection &direction,
                                  int64_t rows, const Machine &machine) {
    const CompiledStage &stage = direction.stages.front();
    const int64_t bytes = stage.other_multiplies * stage.vector_count * stack.lanes * float_bytes;
    return direction.stages.size() == 1 && rows <= max_looped_rows && bytes <= machine.level1_bytes;
}

// Allocates nothing. `steps` is the rows' mean length.
void choose_schedule(Schedule &schedule, const CompiledStack &stack, const Machine &machine,
                     int64_t steps, int64_t batch, int most_threads);

} // namespace rnnc::cpu
