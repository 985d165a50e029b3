// The LSTM, with optional peepholes, coupled gates and projection.
#include "cells/cell.hpp"

namespace rnnc {
namespace {

enum Gate { input_gate, forget_gate, candidate_gate, output_gate, gate_count };
constexpr int peephole_count = 3; // the candidate has none

constexpr Slot unprojected = temporary(gate_count);

Sum projection_sum() { return {{unprojected, Role::projection_weights, std::nullopt}}; }
UnitWeights peephole_of(Gate gate) {
    return {Role::peephole_weights, gate == output_gate ? peephole_count - 1 : gate};
}
Nonlinearity nonlinearity(const CellOptions &options, Gate gate) {
    return {gate == candidate_gate ? options.candidate : options.gate, options.clip,
            temporary(gate)};
}

void forward(Step &step, const CellSetup &setup) {
    const CellOptions &options = setup.options;
    Stage &stage = step.add_stage(setup.hidden_size);
    const auto gate = [&](Gate which, Value cell) {
        Value z = stage.sum(gate_sum(which));
        if (setup.has_peepholes && which != candidate_gate)
            z = z + stage.weights(peephole_of(which)) * cell;
        return nonlinearity(options, which).apply(stage, z);
    };

    Value c = stage.read(Slot::cell);
    const Value i = gate(input_gate, c);
    const Value f = options.coupled_gates ? 1 - i : gate(forget_gate, c);
    const Value g = gate(candidate_gate, c);
    c = f * c + i * g;
    stage.write(Slot::cell, c);
    const Value o = gate(output_gate, c);
    const Value h = o * options.output(c);

    if (setup.projection_size == 0) return stage.write(Slot::hidden, h);
    stage.write(unprojected, h);
    Stage &projection = step.add_stage(setup.projection_size);
    projection.write(Slot::hidden, projection.sum(projection_sum()));
}

void backward(Step &step, const CellSetup &setup) {
    const CellOptions &options = setup.options;
    const bool projects = setup.projection_size != 0;
    Stage &first = step.add_stage(projects ? setup.projection_size : setup.hidden_size);
    Value dh = first.new_hidden_gradient();
    first.write(Slot::hidden_gradient, 0);
    if (projects) {
        first.write_gradient(projection_sum(), dh);
        dh = step.add_stage(setup.hidden_size).gradient_through_products(unprojected);
    }

    Stage &stage = step.stages.back();
    const auto recall = [&](Gate which) { return nonlinearity(options, which).recall(stage); };
    const Value c = stage.read(Slot::last_cell);
    const Activated i = recall(input_gate);
    const Activated f = options.coupled_gates ? Activated{1 - i.value, 0} : recall(forget_gate);
    const Activated g = recall(candidate_gate);
    const Value new_c = f.value * c + i.value * g.value;
    const Value squashed = options.output(new_c);
    const Activated o = recall(output_gate);

    Value dc = stage.read(Slot::cell_gradient);
    dc = dc + dh * o.value * options.output.slope(new_c, squashed);
    // A gate's peephole adds to the gradient of the cell state that it saw.
    const auto write_gate = [&](Gate which, Value dz, Value cell) {
        stage.write_gradient(gate_sum(which), dz);
        if (!setup.has_peepholes) return;
        stage.write_gradient(peephole_of(which), dz * cell);
        dc = dc + dz * stage.weights(peephole_of(which));
    };
    write_gate(output_gate, dh * squashed * o.slope, new_c);

    const Value d_new_c = dc;
    dc = d_new_c * f.value;
    write_gate(input_gate, d_new_c * (options.coupled_gates ? g.value - c : g.value) * i.slope, c);
    if (!options.coupled_gates) write_gate(forget_gate, d_new_c * c * f.slope, c);
    stage.write_gradient(gate_sum(candidate_gate), d_new_c * i.value * g.slope);
    stage.write(Slot::cell_gradient, dc);
}

} // namespace

extern const Cell lstm_cell{
    .constant = RNN_CELL_LSTM,
    .name = "lstm",
    .gate_count = gate_count,
    .forward = forward,
    .backward = backward,
    .onnx_order = {0, 2, 3, 1},
    .onnx_peephole_order = {0, 2, 1},
    .peephole_count = peephole_count,
    .has_cell_state = true,
    .has_output_activation = true,
    .takes_projection = true,
    .takes_coupled_gates = true,
};

} // namespace rnnc
