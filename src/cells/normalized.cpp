// The layer-normalized LSTM and GRU. Each product is normalized across all its gates.
#include "cells/cell.hpp"

namespace rnnc {
namespace {

using Array = Algebra::Array;
using Numbers = Algebra::Numbers;

constexpr float epsilon = 1e-5F;

template <int gate_count>
Declaration declare_normalized(const CellSizes &sizes) {
    Declaration own = declare_gates<gate_count>(sizes);
    for (const Role role : {Role::input_scale, Role::hidden_scale})
        own.add_vector(role, gate_count, sizes.hidden_size);
    return own;
}

Declaration declare_lstm(const CellSizes &sizes) {
    Declaration own = declare_normalized<4>(sizes);
    own.add_state(State::cell, sizes.hidden_size, Role::initial_cell);
    for (const Role role : {Role::normalization_weights, Role::normalization_bias})
        own.add_vector(role, 1, sizes.hidden_size);
    return own;
}

Array normalized(Algebra &a, Array array, Role scale, Role bias) {
    return a.each({a.standardized(array, epsilon), a.weights(scale), a.weights(bias)},
                  [](Numbers x) { return x[0] * x[1] + x[2]; });
}
Array from_input(Algebra &a) {
    return normalized(a, a.product(a.input(), Role::input_weights), Role::input_scale,
                      Role::input_bias);
}
Array from_hidden(Algebra &a) {
    return normalized(a, a.product(a.state(0), Role::hidden_weights), Role::hidden_scale,
                      Role::hidden_bias);
}

void lstm(Algebra &a, const CellSetup &setup) {
    const CellOptions options = setup.options;
    const Array input = from_input(a);
    const Array sums = a.sum(input, from_hidden(a));
    const auto gate = [&](int index) {
        return a.part(sums, index * setup.hidden_size, setup.hidden_size);
    };
    const Array c = a.each({gate(0), gate(1), gate(2), a.state(1)}, [options](Numbers x) {
        return options.gate(x[1]) * x[3] + options.gate(x[0]) * options.candidate(x[2]);
    });
    a.set_state(1, c);
    a.set_state(
        0,
        a.each({gate(3), normalized(a, c, Role::normalization_weights, Role::normalization_bias)},
               [options](Numbers x) { return options.gate(x[0]) * options.output(x[1]); }));
}

void gru(Algebra &a, const CellSetup &setup) {
    const CellOptions options = setup.options;
    const Array p = from_input(a);
    const Array q = from_hidden(a);
    const auto gate = [&](Array sums, int index) {
        return a.part(sums, index * setup.hidden_size, setup.hidden_size);
    };
    a.set_state(
        0,
        a.each({gate(p, 0), gate(q, 0), gate(p, 1), gate(q, 1), gate(p, 2), gate(q, 2), a.state(0)},
               [options](Numbers x) {
                   const Expr z = options.gate(x[2] + x[3]);
                   const Expr n = options.candidate(x[4] + options.gate(x[0] + x[1]) * x[5]);
                   return z * x[6] + (1 - z) * n;
               }));
}

} // namespace

extern const Cell ln_lstm_cell{.constant = RNN_CELL_LN_LSTM,
                               .name = "ln_lstm",
                               .declare = declare_lstm,
                               .equations = lstm,
                               .onnx_order = {0, 2, 3, 1},
                               .has_output_activation = true,
                               .takes_clip = false};
extern const Cell ln_gru_cell{.constant = RNN_CELL_LN_GRU,
                              .name = "ln_gru",
                              .declare = declare_normalized<3>,
                              .equations = gru,
                              .onednn_order = {1, 0, 2},
                              .onnx_order = {1, 0, 2},
                              .takes_clip = false};

} // namespace rnnc
