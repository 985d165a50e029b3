// The sLSTM layer of xLSTM (Beck et al., 2024). Its gates are exponentials, kept in range by their
// running maximum m, and each head has matrices of its own.
#include "base/sizes.hpp"
#include "cells/cell.hpp"

namespace rnnc {
namespace {

using Array = Algebra::Array;
using Numbers = Algebra::Numbers;

enum Attribute { taps, heads };
enum Gate { input_gate, forget_gate, candidate_gate, output_gate, gate_count };
enum Part { hidden, cell, normalizer, maximum, past };

std::vector<CellAttribute> attributes(const CellSizes & /*sizes*/) {
    return {{RNN_LAYER_TAPS, 4}, {RNN_LAYER_HEADS, 1}};
}

Declaration declare(const CellSizes &sizes) {
    const auto &[inputs, units, projection, given] = sizes;
    if (given[taps] != 0) check_size("taps", given[taps], 2, max_width / inputs + 1);
    check_size("heads", given[heads], 1, units);
    if (inputs % given[heads] != 0 || units % given[heads] != 0)
        fail(RNN_INVALID_ARGUMENT, "heads is ", given[heads], "; expected a divisor of both the ",
             counted(inputs, "input"), " and the ", counted(units, "unit"));
    Declaration own;
    own.add_state(State::hidden, units, Role::initial_hidden);
    std::vector<int64_t> parts(3, units);
    if (given[taps] != 0) {
        parts.push_back((given[taps] - 1) * inputs);
        own.add_vector(Role::convolution_weights, 1, inputs * given[taps]);
        own.add_vector(Role::convolution_bias, 1, inputs);
    }
    own.add_state(State::cell, parts, Role::initial_cell);
    own.add_matrix(Role::input_weights, gate_count, units, inputs / given[heads]);
    own.add_matrix(Role::hidden_weights, gate_count, units, units / given[heads]);
    own.add_vector(Role::input_bias, gate_count, units);
    for (const Role role : {Role::normalization_weights, Role::normalization_bias})
        own.add_vector(role, 1, units);
    return own;
}

// The forget gates start open, each unit of a head a little more.
std::optional<double> first_weight(const CellSizes &sizes, Role role, int64_t index,
                                   double random) {
    const int64_t head = sizes.hidden_size / sizes.attributes[heads];
    if (role == Role::input_bias && index / sizes.hidden_size == forget_gate)
        return 3 + 3 * static_cast<double>(index % head) / static_cast<double>(head);
    if (role == Role::convolution_weights || role == Role::convolution_bias)
        return (2 * random - 1) / std::sqrt(sizes.attributes[taps]);
    return std::nullopt;
}

void equations(Algebra &a, const CellSetup &setup) {
    const int64_t units = setup.hidden_size;
    const int64_t head_count = setup.attributes[heads];
    const Activation softplus(ActivationKind::softplus);
    const CellOptions options = setup.options;
    const Array seen = setup.attributes[taps] != 0
                           ? a.convolved(a.input(), past, setup.attributes[taps])
                           : a.input();
    const Array early = a.product(seen, Role::input_weights, {input_gate, 2, head_count});
    const Array late = a.product(a.input(), Role::input_weights, {candidate_gate, 2, head_count});
    const Array recurrent =
        a.sum(a.product(a.state(hidden), Role::hidden_weights, {.heads = head_count}),
              a.weights(Role::input_bias));
    const auto gate = [&](Gate which) {
        return a.sum(a.part(which < candidate_gate ? early : late, which % 2 * units, units),
                     a.part(recurrent, which * units, units));
    };

    const Array rise = gate(input_gate);
    const Array fall = a.each({gate(forget_gate), a.state(maximum)},
                              [softplus](Numbers x) { return x[1] - softplus(0 - x[0]); });
    // Nothing has been taken in while the normalizer is 0, so there is nothing to keep in range.
    const Array m = a.each({rise, fall, a.state(normalizer)}, [](Numbers x) {
        return if_at_most(x[2], 0, x[0], at_least(x[1], x[0]));
    });
    const auto scaled = [&](Array exponent) {
        return a.each({exponent, m},
                      [](Numbers x) { return exponential_of(at_most(0, x[0] - x[1])); });
    };
    const Array i = scaled(rise);
    const Array f = scaled(fall);
    const Array c = a.each({f, a.state(cell), i, gate(candidate_gate)}, [options](Numbers x) {
        return x[0] * x[1] + x[2] * options.candidate(x[3]);
    });
    const Array n =
        a.each({f, a.state(normalizer), i}, [](Numbers x) { return x[0] * x[1] + x[2]; });
    const Array h = a.each({gate(output_gate), c, n},
                           [options](Numbers x) { return options.gate(x[0]) * x[1] / x[2]; });
    for (const auto &[part, next] :
         {std::pair(hidden, h), {cell, c}, {normalizer, n}, {maximum, m}})
        a.set_state(part, next);
    a.set_output(
        a.each({a.shaped(a.standardized(a.shaped(h, {head_count, -1}), 1e-5F), {-1}),
                a.weights(Role::normalization_weights), a.weights(Role::normalization_bias)},
               [](Numbers x) { return x[0] * x[1] + x[2]; }));
}

} // namespace

extern const Cell slstm_cell{.constant = RNN_CELL_SLSTM,
                             .name = "slstm",
                             .declare = declare,
                             .equations = equations,
                             .attributes = attributes,
                             .first_weight = first_weight,
                             .has_gates = false,
                             .takes_clip = false};

} // namespace rnnc
