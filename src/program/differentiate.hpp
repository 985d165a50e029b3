// Makes the program of a training call from that of inference: a forward list that also keeps what
// backward reads, and a backward list. Each kind of instruction has one rule, so an operator that
// is written in instructions needs no gradient of its own, beyond the element-wise part of a step.
//
// Only a recurrence's own step is sequential in backward. It is again a Scan, against the direction
// of the first. Its state is the gradient of the forward state, and the deltas that the next step
// multiplies. The gradients of the weights and the input are then large products over many
// positions.
#pragma once

#include "program/program.hpp"

namespace rnnc {

struct TrainingChoices {
    // The record keeps a recurrence's states at checkpoints, and backward takes its steps again.
    bool recomputes;
    // For an engine that works in a cache. Otherwise a call is one segment, and a layer's
    // directions stay in one Scan.
    bool uses_segments;
};

Program differentiate(Program inference, TrainingChoices choices);

} // namespace rnnc
