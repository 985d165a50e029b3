// Gives each value of a program a block of memory for as long as it lives. Values that are never
// alive together share one, so a chain of any length needs two for its sequences. An engine lays
// the blocks out as it likes: the CPU puts them end to end, and a device gives each a buffer.
#pragma once

#include "program/program.hpp"

namespace rnnc {

struct MemoryPlan {
    struct Block {
        Rows rows; // positions, batch, segment or checkpoints
        int64_t width;
        bool is_recorded; // backward reads it, so it lies in the call's record and not in scratch
    };

    // `widths` has what each value takes for one row, with the engine's padding.
    MemoryPlan(const Program &program, std::span<const int64_t> widths, bool returns_every_step);

    std::vector<Block> blocks;
    // For each value. The session's states have none, nor has a value that nothing uses.
    std::vector<std::optional<size_t>> block_of;
    std::vector<ValueId> held_as; // for each value: itself, or the one with which it is one
};

} // namespace rnnc
