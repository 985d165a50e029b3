// The activations and their slopes, recorded as primitive operations. All pass on NaN and accept
// infinities.
#pragma once

#include "expr/graph.hpp"
#include "rnn_c.h"

namespace rnnc {

enum class ActivationKind : int32_t {
    identity = RNN_IDENTITY,
    relu = RNN_RELU,
    tanh = RNN_TANH,
    sigmoid = RNN_SIGMOID,
    softmax = RNN_SOFTMAX,
    log_softmax = RNN_LOG_SOFTMAX,
    leaky_relu = RNN_LEAKY_RELU,
    thresholded_relu = RNN_THRESHOLDED_RELU,
    elu = RNN_ELU,
    hard_sigmoid = RNN_HARD_SIGMOID,
    scaled_tanh = RNN_SCALED_TANH,
    affine = RNN_AFFINE,
    softsign = RNN_SOFTSIGN,
    softplus = RNN_SOFTPLUS,
};

struct Activation {
    // With ONNX's default parameters.
    explicit Activation(ActivationKind kind);

    // 0, 1 for alpha, or 2 for alpha and beta.
    int parameter_count() const;

    // Such an activation records as the identity, and a RowFunction follows it.
    bool needs_whole_row() const {
        return kind == ActivationKind::softmax || kind == ActivationKind::log_softmax;
    }

    Expr operator()(Expr x) const;
    // Its result times a factor that is known early, which may then cost no time.
    Expr times(Expr factor, Expr x) const;
    // The derivative at x, where y is the activation of x. At a corner it is PyTorch's.
    Expr slope(Expr x, Expr y) const;
    bool slope_needs_only_y() const {
        return kind == ActivationKind::sigmoid || kind == ActivationKind::tanh;
    }

    ActivationKind kind;
    float alpha = 0;
    float beta = 0;
    bool is_fast = false; // sigmoid and tanh are then within 1e-4
};

Expr exponential_of(Expr x);
Expr error_function(Expr x);
// To the nearest integer, and from half way to the even one.
Expr rounded(Expr x);

} // namespace rnnc
