// The Elman cell.
#include "cells/cell.hpp"

namespace rnnc {
namespace {

Nonlinearity nonlinearity(const CellOptions &options) {
    return {options.output, options.clip, Slot::temporary(0)};
}

void forward(Step &step, const CellSetup &setup) {
    StepStage &stage = step.add_stage(setup.hidden_size);
    stage.write(hidden_state, nonlinearity(setup.options).apply(stage, stage.sum(gate_sum(0))));
}

void backward(Step &step, const CellSetup &setup) {
    StepStage &stage = step.add_stage(setup.hidden_size);
    const Expr dh = stage.new_hidden_gradient();
    stage.write_gradient(gate_sum(0), dh * nonlinearity(setup.options).recall(stage).slope);
    stage.write(hidden_state.gradient(), 0);
}

} // namespace

extern const Cell vanilla_cell{
    .constant = RNN_CELL_VANILLA,
    .name = "vanilla",
    .declare = declare_gates<1>,
    .forward = forward,
    .backward = backward,
    .has_gates = false,
    .has_output_activation = true,
};

} // namespace rnnc
