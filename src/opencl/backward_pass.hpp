// Queues the differentiation of a tape, from the last layer down to the first.
#pragma once

#include "opencl/forward_pass.hpp"

namespace rnnc::opencl {

// What a session has for backward passes.
struct Gradients {
    explicit Gradients(const Workspace &workspace);

    const Multiplier by_numbers; // by f32 that is no packed matrix
    Buffer of_weights;           // in the order of the plan's Tensors
    Buffer of_attention;         // time-major
    States of_states;
    States recomputed_states;
};

void run_backward(Workspace &workspace, Gradients &gradients, const DeviceTape &tape,
                  const BackwardCall &call);

} // namespace rnnc::opencl
