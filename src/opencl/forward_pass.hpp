// Queues one call: its input, every layer, and its output.
#pragma once

#include "opencl/scratch.hpp"
#include "opencl/tape.hpp"

namespace rnnc::opencl {

// What all the passes of a session work with.
struct Workspace {
    Workspace(const CompiledStack &stack, Queue queue)
        : stack(stack), queue(std::move(queue)), states(stack, this->queue) {}
    Workspace(const Workspace &) = delete;
    Workspace &operator=(const Workspace &) = delete;
    ~Workspace() = default;

    const CompiledStack &stack;
    Queue queue;
    States states;
    Scratch scratch;
    RowData rows; // of the last call
};

// With a tape, it also records.
void run_forward(Workspace &workspace, const Call &call, const DeviceTape *tape);

} // namespace rnnc::opencl
