// minGRU and minLSTM, whose gates see only the input (Feng et al., 2024).
#include "cells/cell.hpp"

namespace rnnc {
namespace {

template <int gate_count>
Declaration declare(const CellSizes &sizes) {
    Declaration own;
    own.add_state(State::hidden, sizes.hidden_size, Role::initial_hidden);
    own.add_matrix(Role::input_weights, gate_count, sizes.hidden_size, sizes.input_size);
    own.add_vector(Role::input_bias, gate_count, sizes.hidden_size);
    return own;
}

// It is positive, so that the reference may scan in logarithms.
Expr candidate(StepStage &stage, const CellSetup &setup) {
    const Expr sum = stage.sum({input_term(0)});
    return if_at_most(0, sum, sum + 0.5F, setup.options.gate(sum));
}

void blend(StepStage &stage, const CellSetup &setup, Expr share) {
    const Expr h = stage.read(hidden_state);
    stage.write(hidden_state, h + share * (candidate(stage, setup) - h));
}

void min_gru(Step &step, const CellSetup &setup) {
    StepStage &stage = step.add_stage(setup.hidden_size);
    blend(stage, setup, setup.options.gate(stage.sum({input_term(1)})));
}

// sigmoid(i) / (sigmoid(f) + sigmoid(i)), in a form that holds where both are near 0.
void min_lstm(Step &step, const CellSetup &setup) {
    StepStage &stage = step.add_stage(setup.hidden_size);
    const Activation softplus(ActivationKind::softplus);
    const Expr forgetting = softplus(0 - stage.sum({input_term(1)}));
    blend(stage, setup, setup.options.gate(forgetting - softplus(0 - stage.sum({input_term(2)}))));
}

} // namespace

extern const Cell min_gru_cell{.constant = RNN_CELL_MIN_GRU,
                               .name = "min_gru",
                               .declare = declare<2>,
                               .forward = min_gru,
                               .has_gates = false,
                               .takes_clip = false};
extern const Cell min_lstm_cell{.constant = RNN_CELL_MIN_LSTM,
                                .name = "min_lstm",
                                .declare = declare<3>,
                                .forward = min_lstm,
                                .has_gates = false,
                                .takes_clip = false};

} // namespace rnnc
