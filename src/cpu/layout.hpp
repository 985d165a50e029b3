// Where a program's values lie on the CPU. Kernels load and store whole vectors, so the rows that
// they work on are padded. The blocks of the memory plan lie end to end in a few *arenas*, one for
// each kind of rows, so a value's address takes two multiplications and no table for each call.
#pragma once

#include "os/memory.hpp"
#include "program/program.hpp"

#include <array>

namespace rnnc::cpu {

// Multiples of every tile's height. Weights read once for this many rows cost next to nothing.
inline constexpr int64_t max_group_rows = 96;
inline constexpr int64_t max_chunk_positions = max_group_rows;
inline constexpr int64_t max_hoisted_positions = max_group_rows;

enum Arena : int {
    scratch_positions,
    scratch_batch,
    scratch_segment,
    record_positions,
    record_batch,
    record_checkpoints,
    session_states,
    arena_count,
};

// A value that may be one of the caller's own arrays, where that lies just as the value would.
enum CallersArray : int { no_array, input_array, attention_array, output_array, array_count };

struct ValueLayout {
    int64_t stride = 0;
    std::vector<int64_t> offsets; // of its parts
    bool descends = false;        // it is a state that is carried from the last step to the first
};

struct ValuePlace {
    Arena arena = scratch_positions;
    CallersArray array = no_array;
    int64_t offset = 0; // the widths of the blocks before it
    int64_t stride = 0;
};

// There is one for calls that return every step, and one for the others.
struct Placement {
    std::vector<ValuePlace> places;
    std::array<int64_t, arena_count> widths{};
};

// Sizes count floats.
struct Layout {
    // Refuses a program whose stages would read padding, or write over a neighbouring part.
    Layout(const Program &program, int64_t lanes);

    int64_t offset_of(View view) const {
        return view.part == View::whole ? 0 : values[view.value].offsets[view.part];
    }
    const Placement &placement(bool returns_every_step) const {
        return placements[returns_every_step ? 0 : 1];
    }
    int64_t width_of(Arena arena) const {
        return std::max(placements[0].widths[arena], placements[1].widths[arena]);
    }

    std::vector<ValueLayout> values;
    std::array<Placement, 2> placements;
};

// The memory of one team in one call.
struct Memory {
    struct Region {
        float *start = nullptr;
        int64_t rows = 0;
        int64_t first_row = 0; // of those at hand
    };

    // At the first row at hand. A state has two copies, so that no thread overwrites what another
    // is still reading.
    float *start_of(ValueId value, int64_t copy = 0) const {
        const ValuePlace &place = placement->places[value];
        if (float *array = arrays[place.array]) return array;
        const Region &region = arenas[place.arena];
        return region.start + (place.offset + copy * place.stride) * region.rows +
               region.first_row * place.stride;
    }
    // Gives the arena its rows from `start` on, and returns their end.
    float *place(Arena arena, float *start, int64_t rows) {
        arenas[arena] = {start, rows};
        return start + placement->widths[arena] * rows;
    }

    const Placement *placement = nullptr;
    std::array<Region, arena_count> arenas{};
    std::array<float *, array_count> arrays{}; // null where the value is in its arena
    std::array<float *, 2> partial_sums{};     // for each direction of a Scan
    int64_t hoisted_positions = 0;             // that those have room for
    float *encoded = nullptr;                  // this one is not the team's, but a thread's own
};

} // namespace rnnc::cpu
