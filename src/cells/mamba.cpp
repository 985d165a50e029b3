// The Mamba block (Gu and Dao, 2023): a selective state space between two projections, with a
// convolution before it and a gate after it.
#include "base/sizes.hpp"
#include "cells/cell.hpp"

namespace rnnc {
namespace {

using Array = Algebra::Array;
using Numbers = Algebra::Numbers;

enum Attribute { taps, expansion, state_size, rank };
enum Part { past, matrix };

std::vector<CellAttribute> attributes(const CellSizes &sizes) {
    return {{RNN_LAYER_TAPS, 4},
            {RNN_LAYER_EXPANSION, 2},
            {RNN_LAYER_STATE_SIZE, 16},
            {RNN_LAYER_RANK, divide_up(sizes.hidden_size, 16)}};
}

Declaration declare(const CellSizes &sizes) {
    const auto &[inputs, units, projection, given] = sizes;
    check_size("expansion", given[expansion], 1, max_width / units);
    const int64_t channels = given[expansion] * units;
    constexpr int64_t largest_state = 16 * max_width;
    check_size("taps", given[taps], 2, largest_state / channels);
    check_size("state_size", given[state_size], 1, largest_state / channels);
    check_size("rank", given[rank], 1, max_width);
    Declaration own;
    own.add_state(State::hidden, (given[taps] - 1) * channels, Role::initial_hidden);
    own.add_state(State::cell, given[state_size] * channels, Role::initial_cell);
    own.add_matrix(Role::input_weights, 2, channels, inputs);
    own.add_vector(Role::input_bias, 2, channels);
    own.add_vector(Role::convolution_weights, 1, channels * given[taps]);
    own.add_vector(Role::convolution_bias, 1, channels);
    own.add_matrix(Role::hidden_weights, 1, given[rank] + 2 * given[state_size], channels);
    own.add_matrix(Role::step_weights, 1, channels, given[rank]);
    own.add_vector(Role::step_bias, 1, channels);
    own.add_vector(Role::decay_weights, 1, channels * given[state_size]);
    own.add_vector(Role::skip_weights, 1, channels);
    own.add_matrix(Role::projection_weights, 1, units, channels);
    own.add_vector(Role::hidden_bias, 1, units);
    return own;
}

// As the paper has them: rates of 1, 2, 3 and so on, and steps from 0.001 to 0.1.
std::optional<double> first_weight(const CellSizes &sizes, Role role, int64_t index,
                                   double random) {
    const std::vector<int64_t> &given = sizes.attributes;
    const auto uniform = [&](int64_t depth) { return (2 * random - 1) / std::sqrt(depth); };
    switch (role) {
    case Role::decay_weights: return std::log(1 + index % given[state_size]);
    case Role::step_bias: return std::log(std::exp(0.001 * std::pow(100, random)) - 1);
    case Role::skip_weights: return 1;
    case Role::input_bias:
    case Role::hidden_bias: return 0;
    case Role::input_weights: return uniform(sizes.input_size);
    case Role::step_weights: return uniform(given[rank]);
    case Role::convolution_weights:
    case Role::convolution_bias: return uniform(given[taps]);
    default: return uniform(given[expansion] * sizes.hidden_size);
    }
}

// The state lies as [state_size][channels], so that lanes run along the channels throughout.
void equations(Algebra &a, const CellSetup &setup) {
    const std::vector<int64_t> &given = setup.attributes;
    const int64_t channels = given[expansion] * setup.hidden_size;
    const int64_t size = given[state_size];
    const Array both =
        a.sum(a.product(a.input(), Role::input_weights), a.weights(Role::input_bias));
    const Array x = a.convolved(a.part(both, 0, channels), past, given[taps]);
    const Array chosen = a.product(x, Role::hidden_weights);
    const Array step = a.each(
        {a.product(a.part(chosen, 0, given[rank]), Role::step_weights), a.weights(Role::step_bias)},
        [](Numbers v) { return Activation(ActivationKind::softplus)(v[0] + v[1]); });
    const Array inflow = a.each({step, x}, [](Numbers v) { return v[0] * v[1]; });
    const Array rates = a.each({a.transposed(a.shaped(a.weights(Role::decay_weights), {-1, size}))},
                               [](Numbers v) { return 0 - exponential_of(v[0]); });
    const Array state =
        a.each({a.shaped(a.state(matrix), {size, -1}), rates, a.shaped(step, {1, -1}),
                a.shaped(inflow, {1, -1}), a.shaped(a.part(chosen, given[rank], size), {-1, 1})},
               [](Numbers v) { return exponential_of(v[2] * v[1]) * v[0] + v[3] * v[4]; });
    a.set_state(matrix, state);
    const Array y = a.each({a.mixed_rows(state, a.part(chosen, given[rank] + size, size)),
                            a.weights(Role::skip_weights), x, a.part(both, channels, channels)},
                           [sigmoid = setup.options.gate](Numbers v) {
                               return (v[0] + v[1] * v[2]) * (v[3] * sigmoid(v[3]));
                           });
    a.set_output(a.sum(a.product(y, Role::projection_weights), a.weights(Role::hidden_bias)));
}

} // namespace

extern const Cell mamba_cell{.constant = RNN_CELL_MAMBA,
                             .name = "mamba",
                             .declare = declare,
                             .equations = equations,
                             .attributes = attributes,
                             .first_weight = first_weight,
                             .has_gates = false,
                             .takes_clip = false};

} // namespace rnnc
