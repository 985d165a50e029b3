// The Elman cell.
#include "cells/cell.hpp"

namespace rnnc {
namespace {

void record(Step &step, const CellSetup &setup) {
    const CellOptions &options = setup.options;
    Stage &stage = step.add_stage(setup.hidden_size);
    const Value sum = stage.sum({input_term(0), hidden_term(0)});
    stage.write(Slot::hidden, options.output(options.clipped(sum)));
}

} // namespace

extern const Cell vanilla_cell{
    .constant = RNN_CELL_VANILLA,
    .name = "vanilla",
    .gate_count = 1,
    .record = record,
    .has_output_activation = true,
};

} // namespace rnnc
