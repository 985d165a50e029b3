// The LSTM, with optional peepholes, coupled gates and projection.
#include "cells/cell.hpp"

namespace rnnc {
namespace {

enum Gate { input_gate, forget_gate, candidate_gate, output_gate, gate_count };
constexpr int peephole_count = 3; // the candidate has none

constexpr Slot cell_state = Slot::state(1);
constexpr Slot unprojected = Slot::temporary(gate_count);

StepSum projection_sum() { return {{unprojected, {Role::projection_weights, 0}, std::nullopt}}; }
RoleBlock peephole_of(Gate gate) {
    return {Role::peephole_weights, gate == output_gate ? peephole_count - 1 : gate};
}
Nonlinearity nonlinearity(const CellOptions &options, Gate gate) {
    return {gate == candidate_gate ? options.candidate : options.gate, options.clip,
            Slot::temporary(gate)};
}

Declaration declare(const CellSizes &sizes) {
    Declaration own = declare_gates<gate_count>(sizes);
    own.add_state(State::cell, sizes.hidden_size, Role::initial_cell);
    own.add_vector(Role::peephole_weights, peephole_count, sizes.hidden_size);
    if (sizes.projection_size != 0)
        own.add_matrix(Role::projection_weights, 1, sizes.projection_size, sizes.hidden_size);
    return own;
}

void forward(Step &step, const CellSetup &setup) {
    const CellOptions &options = setup.options;
    StepStage &stage = step.add_stage(setup.hidden_size);
    const auto gate = [&](Gate which, Expr cell) {
        Expr z = stage.sum(gate_sum(which));
        if (setup.has(Role::peephole_weights) && which != candidate_gate)
            z = z + stage.weights(peephole_of(which)) * cell;
        return nonlinearity(options, which).apply(stage, z);
    };

    Expr c = stage.read(cell_state);
    const Expr i = gate(input_gate, c);
    const Expr f = options.coupled_gates ? 1 - i : gate(forget_gate, c);
    const Expr g = gate(candidate_gate, c);
    c = f * c + i * g;
    stage.write(cell_state, c);
    const Expr o = gate(output_gate, c);
    const Expr h = options.output.times(o, c);

    if (setup.projection_size == 0) return stage.write(hidden_state, h);
    stage.write(unprojected, h);
    StepStage &projection = step.add_stage(setup.projection_size);
    projection.write(hidden_state, projection.sum(projection_sum()));
}

void backward(Step &step, const CellSetup &setup) {
    const CellOptions &options = setup.options;
    const bool projects = setup.projection_size != 0;
    StepStage &first = step.add_stage(projects ? setup.projection_size : setup.hidden_size);
    Expr dh = first.new_hidden_gradient();
    first.write(hidden_state.gradient(), 0);
    if (projects) {
        first.write_gradient(projection_sum(), dh);
        dh = step.add_stage(setup.hidden_size).gradient_through_products(unprojected);
    }

    StepStage &stage = step.stages.back();
    const auto recall = [&](Gate which) { return nonlinearity(options, which).recall(stage); };
    const Expr c = stage.read(cell_state.kept());
    const Activated i = recall(input_gate);
    const Activated f = options.coupled_gates ? Activated{1 - i.value, 0} : recall(forget_gate);
    const Activated g = recall(candidate_gate);
    const Expr new_c = f.value * c + i.value * g.value;
    const Expr squashed = options.output(new_c);
    const Activated o = recall(output_gate);

    Expr dc = stage.read(cell_state.gradient());
    dc = dc + dh * o.value * options.output.slope(new_c, squashed);
    // A gate's peephole adds to the gradient of the cell state that it saw.
    const auto write_gate = [&](Gate which, Expr dz, Expr cell) {
        stage.write_gradient(gate_sum(which), dz);
        if (!setup.has(Role::peephole_weights)) return;
        stage.write_gradient(peephole_of(which), dz * cell);
        dc = dc + dz * stage.weights(peephole_of(which));
    };
    write_gate(output_gate, dh * squashed * o.slope, new_c);

    const Expr d_new_c = dc;
    dc = d_new_c * f.value;
    write_gate(input_gate, d_new_c * (options.coupled_gates ? g.value - c : g.value) * i.slope, c);
    if (!options.coupled_gates) write_gate(forget_gate, d_new_c * c * f.slope, c);
    stage.write_gradient(gate_sum(candidate_gate), d_new_c * i.value * g.slope);
    stage.write(cell_state.gradient(), dc);
}

} // namespace

extern const Cell lstm_cell{
    .constant = RNN_CELL_LSTM,
    .name = "lstm",
    .declare = declare,
    .forward = forward,
    .backward = backward,
    .onnx_order = {0, 2, 3, 1},
    .onnx_peephole_order = {0, 2, 1},
    .has_output_activation = true,
    .takes_projection = true,
    .takes_coupled_gates = true,
};

} // namespace rnnc
