// A device's one interpreter of programs. It queues the launches of each instruction in turn.
#pragma once

#include "opencl/caller_arrays.hpp"
#include "opencl/scratch.hpp"
#include "opencl/states.hpp"

namespace rnnc::opencl {

// What all the passes of a session work with.
struct Workspace {
    Workspace(const CompiledProgram &inference, Queue queue)
        : queue(std::move(queue)), states(inference, this->queue) {}
    Workspace(const Workspace &) = delete;
    Workspace &operator=(const Workspace &) = delete;
    ~Workspace() = default;

    void reserve(const CompiledProgram &program, bool returns_every_step, int64_t steps,
                 int64_t batch);

    Queue queue;
    States states;
    Blocks scratch{false};
    Buffer sums;
    Buffer mail;  // of kernels/posts.cl
    RowData rows; // of the last call
};

// What a call leaves on the device for its backward pass.
struct DeviceTape final : Tape {
    int64_t bytes() const override { return blocks.bytes() + rows.lengths.bytes(); }

    Call sizes; // without its arrays
    RowData rows;
    Dropout dropout;
    Blocks blocks{true};
};

// What a session has for backward passes. They stay on the device until they are asked for.
struct Gradients {
    Buffer of_weights;   // in the order of the plan's WeightTable
    Buffer of_attention; // time-major
    States of_states;    // the final ones, and then the initial ones
};

// With a tape, the program is the one that records.
void run_forward(const CompiledProgram &program, Workspace &workspace, const Call &call,
                 const DeviceTape *tape);
void run_backward(const CompiledProgram &program, Workspace &workspace, Gradients &gradients,
                  const DeviceTape &tape, const BackwardCall &call);

} // namespace rnnc::opencl
