// The LSTM, with optional peepholes, coupled gates and projection.
#include "cells/cell.hpp"

namespace rnnc {
namespace {

enum Gate { input_gate, forget_gate, candidate_gate, output_gate, gate_count };
enum Peephole { input_peephole, forget_peephole, output_peephole, peephole_count };

constexpr Slot unprojected = Slot::first_temporary;

void record(Step &step, const CellSetup &setup) {
    const CellOptions &options = setup.options;
    Stage &stage = step.add_stage(setup.hidden_size);
    const auto sum = [&](Gate gate) { return stage.sum({input_term(gate), hidden_term(gate)}); };
    const auto gate = [&](Gate which, Peephole peephole, Value cell) {
        Value z = sum(which);
        if (setup.has_peepholes) z = z + stage.weights(Role::peephole_weights, peephole) * cell;
        return options.gate(options.clipped(z));
    };

    Value c = stage.read(Slot::cell);
    const Value i = gate(input_gate, input_peephole, c);
    const Value f = options.coupled_gates ? 1 - i : gate(forget_gate, forget_peephole, c);
    const Value g = options.candidate(options.clipped(sum(candidate_gate)));
    c = f * c + i * g;
    stage.write(Slot::cell, c);
    const Value o = gate(output_gate, output_peephole, c);
    const Value h = o * options.output(c);

    if (setup.projection_size == 0) return stage.write(Slot::hidden, h);
    stage.write(unprojected, h);
    Stage &projection = step.add_stage(setup.projection_size);
    projection.write(Slot::hidden,
                     projection.sum({{unprojected, Role::projection_weights, std::nullopt}}));
}

} // namespace

extern const Cell lstm_cell{
    .constant = RNN_CELL_LSTM,
    .name = "lstm",
    .gate_count = gate_count,
    .record = record,
    .onnx_order = {0, 2, 3, 1},
    .onnx_peephole_order = {0, 2, 1},
    .peephole_count = peephole_count,
    .has_cell_state = true,
    .has_output_activation = true,
    .takes_projection = true,
    .takes_coupled_gates = true,
};

} // namespace rnnc
