// How the threads of one call share its work, chosen by a cost model.
//
// The rows are split between teams, which never meet. Within a team, a layer is run by a crew, or
// by one crew for each direction. A crew splits the units, so that each member keeps its own
// weights in its own cache, and meets after every stage. A stack of small layers with few
// rows may go as a Relay instead. No sum is ever split.
#pragma once

#include "cpu/compiled_program.hpp"

#include <cstdint>

namespace rnnc::cpu {

// More threads must win by this much, since each is one more that may be held up.
inline constexpr double least_gain_of_threads = 1.05;

// What the schedules need to know about this computer.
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

struct Crews {
    int count = 1; // 2: one for each direction
    int size = 1;
};

struct Schedule {
    explicit Schedule(const CompiledProgram &program, int most_crews = 2)
        : most_crews(most_crews), crews(program.layers.size()) {}

    int threads() const { return teams * team_size; }
    // About how often its threads wait for each other.
    int64_t meetings(int64_t steps) const {
        if (relay_steps != 0) return 1 + steps / relay_steps;
        return 1 + (team_size > 1 ? steps * std::ssize(crews) : 0);
    }
    std::string describe() const;

    int most_crews; // 1: the directions always take turns, and so do the layers
    int teams = 1;
    int team_size = 1;
    std::vector<Crews> crews;   // for each layer
    int64_t relay_steps = 0;    // of a chunk, if a team of two takes the program's relay
    bool starts_threads = true; // or else finds them running, as in a graph
    // Estimates.
    int64_t nanoseconds = 0;
    int64_t one_thread_nanoseconds = 0;
};

// A crew member's units; empty if there are too few to go round.
inline Range vector_share(const CompiledStage &stage, int64_t member, int64_t crew_size) {
    if (crew_size == 1) return {0, stage.vector_count};
    const Range grains =
        share_of(divide_up(stage.vector_count, stage.vector_grain), member, crew_size);
    return {grains.first * stage.vector_grain,
            std::min(grains.last * stage.vector_grain, stage.vector_count)};
}

// A stage outside a Scan may be split by position instead, once each member has many.
inline bool splits_positions(int64_t positions, int64_t crew_size) {
    constexpr int64_t least_each = 12;
    return positions >= least_each * crew_size;
}

// Whether a layer with this many rows takes its input's product ahead, for many steps at once.
bool should_hoist(const LayerWork &layer, int64_t rows, const Machine &machine);

// Whether one thread's kernel may go through many steps by itself. Entering and leaving a kernel
// costs a tenth of a small cell's step. Larger weights gain more by being walked back and forth.
inline bool should_loop_in_kernel(std::span<const CompiledStage> stages, int64_t lanes,
                                  int64_t rows, const Machine &machine) {
    const CompiledStage &stage = stages.front();
    const int64_t bytes = stage.other_multiplies * stage.vector_count * lanes * float_bytes;
    return stages.size() == 1 && rows <= max_looped_rows && bytes <= machine.level1_bytes;
}

// What it costs to start so many threads and to end with them, and for them to meet once.
int64_t nanoseconds_to_start(int threads);
int64_t nanoseconds_to_meet(const Machine &machine, int threads);

// Allocates nothing. `steps` is the rows' mean length.
void choose_schedule(Schedule &schedule, const CompiledProgram &program, const Machine &machine,
                     int64_t steps, int64_t batch, int most_threads);

} // namespace rnnc::cpu
