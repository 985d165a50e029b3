// The minimal gated unit: a GRU whose one gate both resets and updates.
#include "cells/cell.hpp"

namespace rnnc {
namespace {

enum Gate { forget_gate, candidate_gate, gate_count };

constexpr Slot gated_hidden = Slot::temporary(gate_count);

StepSum candidate_sum() {
    return {input_term(candidate_gate), hidden_term(candidate_gate, gated_hidden)};
}
Nonlinearity gating(const CellSetup &setup) {
    return {setup.options.gate, setup.options.clip, Slot::temporary(forget_gate)};
}
Nonlinearity proposing(const CellSetup &setup) {
    return {setup.options.candidate, setup.options.clip, Slot::temporary(candidate_gate)};
}

void forward(Step &step, const CellSetup &setup) {
    StepStage &gate = step.add_stage(setup.hidden_size);
    Expr f = gating(setup).apply(gate, gate.sum(gate_sum(forget_gate)));
    gate.write(gated_hidden, f * gate.read(hidden_state));

    StepStage &blend = step.add_stage(setup.hidden_size);
    const Expr n = proposing(setup).apply(blend, blend.sum(candidate_sum()));
    f = gating(setup).recall(blend).value;
    blend.write(hidden_state, (1 - f) * blend.read(hidden_state) + f * n);
}

void backward(Step &step, const CellSetup &setup) {
    StepStage &blend = step.add_stage(setup.hidden_size);
    Expr dh = blend.new_hidden_gradient();
    blend.write_gradient(candidate_sum(), dh * gating(setup).recall(blend).value *
                                              proposing(setup).recall(blend).slope);
    blend.write(Slot::handover(), dh);

    StepStage &gate = step.add_stage(setup.hidden_size);
    dh = gate.read(Slot::handover());
    const Expr d_gated = gate.gradient_through_products(gated_hidden);
    const Expr h = gate.read(hidden_state.kept());
    const Activated f = gating(setup).recall(gate);
    const Expr df = dh * (proposing(setup).recall(gate).value - h) + d_gated * h;
    gate.write_gradient(gate_sum(forget_gate), df * f.slope);
    gate.write(hidden_state.gradient(), dh * (1 - f.value) + d_gated * f.value);
}

} // namespace

extern const Cell mgu_cell{
    .constant = RNN_CELL_MGU,
    .name = "mgu",
    .declare = declare_gates<gate_count>,
    .forward = forward,
    .backward = backward,
};

} // namespace rnnc
