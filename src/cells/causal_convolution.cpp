// A causal convolution as a cell, whose state is its last inputs. So it streams, and has lengths.
#include "base/sizes.hpp"
#include "cells/cell.hpp"

namespace rnnc {
namespace {

std::vector<CellAttribute> attributes(const CellSizes & /*sizes*/) { return {{RNN_LAYER_TAPS, 3}}; }

// The weights are [units][inputs][taps], as PyTorch's Conv1d has them.
Declaration declare(const CellSizes &sizes) {
    const int64_t taps = sizes.attributes.front();
    check_size("taps", taps, 2, 16 * max_width / sizes.input_size);
    Declaration own;
    own.add_state(State::hidden, (taps - 1) * sizes.input_size, Role::initial_hidden);
    own.add_matrix(Role::input_weights, 1, sizes.hidden_size, sizes.input_size * taps);
    own.add_vector(Role::input_bias, 1, sizes.hidden_size);
    return own;
}

std::optional<double> first_weight(const CellSizes &sizes, Role /*role*/, int64_t /*index*/,
                                   double random) {
    return (2 * random - 1) / std::sqrt(sizes.input_size * sizes.attributes.front());
}

void equations(Algebra &a, const CellSetup &setup) {
    const Algebra::Array window = a.transposed(a.window(a.input(), 0, setup.attributes.front()));
    a.set_output(a.each({a.product(window, Role::input_weights), a.weights(Role::input_bias)},
                        [activation = setup.options.output](Algebra::Numbers x) {
                            return activation(x[0] + x[1]);
                        }));
}

} // namespace

extern const Cell causal_convolution_cell{.constant = RNN_CELL_CAUSAL_CONVOLUTION,
                                          .name = "causal_convolution",
                                          .declare = declare,
                                          .equations = equations,
                                          .attributes = attributes,
                                          .first_weight = first_weight,
                                          .has_gates = false,
                                          .has_output_activation = true,
                                          .takes_clip = false,
                                          .first_output_activation = ActivationKind::identity};

} // namespace rnnc
