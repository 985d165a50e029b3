#include "cells/algebra.hpp"

#include "expr/activation.hpp"

namespace rnnc {

Algebra::Array Algebra::window(Array latest, size_t past, int64_t taps) {
    const Array steps = joined(shaped(state(past), {taps - 1, -1}), shaped(latest, {1, -1}));
    set_state(past, part(steps, 1, taps - 1));
    return steps;
}

Algebra::Array Algebra::convolved(Array latest, size_t past, int64_t taps) {
    const Array steps = window(latest, past, taps);
    const Array factors = transposed(shaped(weights(Role::convolution_weights), {-1, taps}));
    Array total = shaped(weights(Role::convolution_bias), {1, -1});
    for (int64_t tap = 0; tap < taps; ++tap)
        total = each({part(steps, tap, 1), part(factors, tap, 1), total},
                     [](Numbers x) { return x[0] * x[1] + x[2]; });
    return shaped(
        each({total}, [](Numbers x) { return x[0] * Activation(ActivationKind::sigmoid)(x[0]); }),
        {-1});
}

} // namespace rnnc
