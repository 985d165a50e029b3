// The four GRUs: the reset gate acts before or after the candidate's product, and attention may
// scale the update gate.
#include "cells/cell.hpp"

namespace rnnc {
namespace {

enum Gate { reset_gate, update_gate, candidate_gate, gate_count };
enum class Reset { before_product, after_product };
enum class Attention { without, with };

constexpr Slot scaled_update = Slot::temporary(gate_count);
constexpr Slot reset_hidden = Slot::temporary(gate_count + 1); // with the reset before the product
constexpr Slot hidden_product = Slot::temporary(gate_count + 2); // with the reset after it

StepSum candidate_sum() {
    return {input_term(candidate_gate), hidden_term(candidate_gate, reset_hidden)};
}
Nonlinearity nonlinearity(const CellOptions &options, Gate gate) {
    return {gate == candidate_gate ? options.candidate : options.gate, options.clip,
            Slot::temporary(gate)};
}

Expr blend(StepStage &stage, const CellOptions &options, Expr u, Expr candidate_sum) {
    const Expr n = nonlinearity(options, candidate_gate).apply(stage, candidate_sum);
    return u * stage.read(hidden_state) + (1 - u) * n;
}

template <Reset reset, Attention attention>
void forward(Step &step, const CellSetup &setup) {
    const CellOptions &options = setup.options;
    StepStage &gates = step.add_stage(setup.hidden_size);
    const auto gate = [&](Gate which) {
        return nonlinearity(options, which).apply(gates, gates.sum(gate_sum(which)));
    };

    Expr u = gate(update_gate);
    const Expr r = gate(reset_gate);
    if (attention == Attention::with) u = (1 - gates.read(Slot::attention())) * u;

    if (reset == Reset::after_product) {
        const Expr from_input = gates.sum({input_term(candidate_gate)});
        const Expr from_hidden = gates.sum({hidden_term(candidate_gate)});
        gates.write(hidden_product, from_hidden);
        gates.write(hidden_state, blend(gates, options, u, from_input + r * from_hidden));
    } else {
        gates.write(scaled_update, u);
        gates.write(reset_hidden, r * gates.read(hidden_state));
        StepStage &candidate = step.add_stage(setup.hidden_size);
        const Expr sum = candidate.sum(candidate_sum());
        candidate.write(hidden_state,
                        blend(candidate, options, candidate.read(scaled_update), sum));
    }
}

template <Reset reset, Attention attention>
void backward(Step &step, const CellSetup &setup) {
    const CellOptions &options = setup.options;
    StepStage &stage = step.add_stage(setup.hidden_size);
    const Expr dh = stage.new_hidden_gradient();
    const Activated n = nonlinearity(options, candidate_gate).recall(stage);
    const Activated update = nonlinearity(options, update_gate).recall(stage);

    Expr u = update.value;
    Expr du = dh * (stage.read(hidden_state.kept()) - n.value);
    if (attention == Attention::with) {
        stage.write(Slot::attention().gradient(), 0 - du * u);
        const Expr scale = 1 - stage.read(Slot::attention());
        u = scale * u;
        du = scale * du;
    }
    stage.write_gradient(gate_sum(update_gate), du * update.slope);
    const Expr dn = dh * (1 - u) * n.slope;

    if (reset == Reset::after_product) {
        const Activated r = nonlinearity(options, reset_gate).recall(stage);
        stage.write_gradient(gate_sum(reset_gate), dn * stage.read(hidden_product) * r.slope);
        stage.write_gradient({input_term(candidate_gate)}, dn);
        stage.write_gradient({hidden_term(candidate_gate)}, dn * r.value);
        stage.write(hidden_state.gradient(), dh * u);
    } else {
        stage.write_gradient(candidate_sum(), dn);
        stage.write(Slot::handover(), dh * u);
        StepStage &gate = step.add_stage(setup.hidden_size);
        const Expr d_reset_hidden = gate.gradient_through_products(reset_hidden);
        const Activated r = nonlinearity(options, reset_gate).recall(gate);
        gate.write_gradient(gate_sum(reset_gate),
                            d_reset_hidden * gate.read(hidden_state.kept()) * r.slope);
        gate.write(hidden_state.gradient(), gate.read(Slot::handover()) + d_reset_hidden * r.value);
    }
}

template <Reset reset, Attention attention>
constexpr Cell gru(int32_t constant, const char *name) {
    return {
        .constant = constant,
        .name = name,
        .declare = declare_gates<gate_count>,
        .forward = forward<reset, attention>,
        .backward = backward<reset, attention>,
        .onednn_order = {1, 0, 2},
        .onnx_order = {1, 0, 2},
        .takes_attention = attention == Attention::with,
    };
}

} // namespace

extern const Cell gru_cell = gru<Reset::before_product, Attention::without>(RNN_CELL_GRU, "gru");
extern const Cell lbr_gru_cell =
    gru<Reset::after_product, Attention::without>(RNN_CELL_LBR_GRU, "lbr_gru");
extern const Cell augru_cell = gru<Reset::before_product, Attention::with>(RNN_CELL_AUGRU, "augru");
extern const Cell lbr_augru_cell =
    gru<Reset::after_product, Attention::with>(RNN_CELL_LBR_AUGRU, "lbr_augru");

} // namespace rnnc
