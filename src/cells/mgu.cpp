// The minimal gated unit: a GRU whose one gate both resets and updates.
#include "cells/cell.hpp"

namespace rnnc {
namespace {

enum Gate { forget_gate, candidate_gate, gate_count };

constexpr Slot gated_hidden = temporary(gate_count);

Sum candidate_sum() {
    return {input_term(candidate_gate), hidden_term(candidate_gate, gated_hidden)};
}
Nonlinearity gating(const CellSetup &setup) {
    return {setup.options.gate, setup.options.clip, temporary(forget_gate)};
}
Nonlinearity proposing(const CellSetup &setup) {
    return {setup.options.candidate, setup.options.clip, temporary(candidate_gate)};
}

void forward(Step &step, const CellSetup &setup) {
    Stage &gate = step.add_stage(setup.hidden_size);
    Value f = gating(setup).apply(gate, gate.sum(gate_sum(forget_gate)));
    gate.write(gated_hidden, f * gate.read(Slot::hidden));

    Stage &blend = step.add_stage(setup.hidden_size);
    const Value n = proposing(setup).apply(blend, blend.sum(candidate_sum()));
    f = gating(setup).recall(blend).value;
    blend.write(Slot::hidden, (1 - f) * blend.read(Slot::hidden) + f * n);
}

void backward(Step &step, const CellSetup &setup) {
    Stage &blend = step.add_stage(setup.hidden_size);
    Value dh = blend.new_hidden_gradient();
    blend.write_gradient(candidate_sum(), dh * gating(setup).recall(blend).value *
                                              proposing(setup).recall(blend).slope);
    blend.write(Slot::partial_gradient, dh);

    Stage &gate = step.add_stage(setup.hidden_size);
    dh = gate.read(Slot::partial_gradient);
    const Value d_gated = gate.gradient_through_products(gated_hidden);
    const Value h = gate.read(Slot::last_hidden);
    const Activated f = gating(setup).recall(gate);
    const Value df = dh * (proposing(setup).recall(gate).value - h) + d_gated * h;
    gate.write_gradient(gate_sum(forget_gate), df * f.slope);
    gate.write(Slot::hidden_gradient, dh * (1 - f.value) + d_gated * f.value);
}

} // namespace

extern const Cell mgu_cell{
    .constant = RNN_CELL_MGU,
    .name = "mgu",
    .gate_count = gate_count,
    .forward = forward,
    .backward = backward,
};

} // namespace rnnc
