// The Elman cell.
#include "cells/cell.hpp"

namespace rnnc {
namespace {

Nonlinearity nonlinearity(const CellOptions &options) {
    return {options.output, options.clip, temporary(0)};
}

void forward(Step &step, const CellSetup &setup) {
    Stage &stage = step.add_stage(setup.hidden_size);
    stage.write(Slot::hidden, nonlinearity(setup.options).apply(stage, stage.sum(gate_sum(0))));
}

void backward(Step &step, const CellSetup &setup) {
    Stage &stage = step.add_stage(setup.hidden_size);
    const Value dh = stage.new_hidden_gradient();
    stage.write_gradient(gate_sum(0), dh * nonlinearity(setup.options).recall(stage).slope);
    stage.write(Slot::hidden_gradient, 0);
}

} // namespace

extern const Cell vanilla_cell{
    .constant = RNN_CELL_VANILLA,
    .name = "vanilla",
    .gate_count = 1,
    .forward = forward,
    .backward = backward,
    .has_output_activation = true,
};

} // namespace rnnc
