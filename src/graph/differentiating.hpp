// Derives the backward program of a lowered graph. There is one rule for each kind of instruction,
// and none for any operator or cell: whatever can be lowered has its gradient.
#pragma once

#include "graph/builder.hpp"

namespace rnnc::graph {

// Which gradients a backward call brings, and which it asks for.
struct Wishes {
    std::vector<bool> outputs;
    std::vector<bool> inputs;

    bool operator==(const Wishes &) const = default;
};

// The weights that a plan trains, and how.
struct Trained {
    std::vector<std::shared_ptr<Block>> weights; // each has an address, and is no constant
    // Of a loop, forward keeps only the states, and backward computes the rest again.
    bool recomputes = false;
};

struct Passes {
    // After the graph's own, its outputs are the blocks that backward reads.
    FixedProgram forward;
    // Its outputs are the gradients of the inputs that are asked for, and then of the weights.
    std::optional<FixedProgram> backward{};
    // For each output of the graph: where backward reads its gradient. Null if none is brought.
    std::vector<std::shared_ptr<Block>> seeds{};
};

// The builder has written the program, which has not been arranged. Without wishes there is no
// backward program.
Passes passes_of(FixedProgram forward, Builder &builder, std::span<const PortValue> inputs,
                 const Trained &trained, const Wishes *wishes);

} // namespace rnnc::graph
