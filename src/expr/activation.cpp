#include "expr/activation.hpp"

#include <cmath>
#include <numbers>
#include <optional>
#include <span>

namespace rnnc {
namespace {

// exp(88) is the last whole power below the largest float, and exp(-88) flushes to 0.
constexpr float exp_range = 88;
// Past this, tanh rounds to exactly 1.
constexpr float tanh_range = 10;

// Coefficients from the highest power down.
Expr polynomial(Expr x, std::span<const float> coefficients) {
    Expr sum = coefficients.front();
    for (const float coefficient : coefficients.subspan(1)) sum = sum * x + coefficient;
    return sum;
}

// exp(rate * x) = scale * (1 + fraction * slope), where scale is a power of two.
struct Exponential {
    Expr scale;
    Expr fraction;
    Expr slope;

    Expr value() const { return scale * (fraction * slope + 1); }
    // Keeps its relative accuracy near x = 0, where scale is 1.
    Expr minus_one() const { return (scale - 1) + scale * fraction * slope; }
};

// |rate * x| must not exceed exp_range.
Exponential exponential(float rate, Expr x) {
    // A minimax fit of (2^f - 1) / f for |f| <= 1/2; it gives 2^f within 1e-7, relatively.
    static constexpr std::array slope{1.32647273e-3F, 9.67151279e-3F, 5.55073374e-2F, 0.240222421F,
                                      0.693146978F};
    const float to_base_two = rate * std::numbers::log2e_v<float>;
    const Expr whole = x * to_base_two + power_of_two_offset;
    const Expr fraction = (power_of_two_offset - whole) + x * to_base_two;
    return {Expr::apply(Operation::power_of_two, {whole}), fraction, polynomial(fraction, slope)};
}

// exp(rate * x) = scale * (even + odd) / (even - odd), with odd = fraction * slope. Whoever divides
// anyway gets it so in half the dependent steps that a polynomial takes.
struct ExponentialRatio {
    // |rate * x| must not exceed exp_range.
    ExponentialRatio(float rate, Expr x)
        : ExponentialRatio(x * (rate * std::numbers::log2e_v<float> * unit)) {}

    Expr numerator() const { return fraction * slope + even; }
    Expr denominator() const { return minus_product(even, fraction, slope); }

    Expr whole;
    Expr scale;
    Expr fraction;
    Expr even;
    Expr slope;

private:
    // In sixteenths of a doubling, the best fit has leading coefficients of nearly 1, so that each
    // part is one instruction. It gives the exponential within 1e-7, relatively.
    static constexpr float unit = 1.0F / 16;
    static constexpr float offset = power_of_two_offset * unit; // with the same low bits

    explicit ExponentialRatio(Expr exponent)
        : whole(exponent + offset), scale(Expr::apply(Operation::power_of_two, {whole})),
          fraction((offset - whole) + exponent), even(fraction * fraction + 0.07995356F),
          slope(fraction * fraction + 0.44335678F) {}
};

// Both are built on exp, not on a fit of their own, so that they never leave their range and
// saturate exactly: a forget gate of 1 - 1e-7 would drain a large cell state.
Expr sigmoid(Expr x) {
    const ExponentialRatio fall(-1, clamp(x, -exp_range, exp_range));
    const Expr below = fall.denominator();
    return (below / (fall.scale * fall.numerator() + below)).as(Curve::sigmoid, x);
}

// `rise` is (exp(2x) - 1) * below, in a form that keeps its relative accuracy near 0.
Expr tanh(Expr x) {
    const ExponentialRatio ratio(2, clamp(x, -tanh_range, tanh_range));
    const Expr below = ratio.denominator();
    const Expr odd_part = (ratio.scale + ratio.scale) * ratio.fraction * ratio.slope;
    const Expr rise = odd_part + (ratio.scale - 1) * below;
    return (rise / (rise + 2 * below)).as(Curve::tanh, x);
}

// middle + factor * height * tanh(rate * x), with tanh as a minimax fit that is within 7e-5. At its
// ends the fit stays a few roundings inside of the range.
Expr fitted_tanh(Expr x, float rate, float height, float middle, std::optional<Expr> factor = {}) {
    constexpr double range = 5.2;
    constexpr double linear = 0.051400304;
    constexpr std::array above{6.30556262, 75.514738};
    constexpr std::array below{34.5848621, 79.6139481};
    const auto scaled = [rate](double coefficient, int power) {
        return static_cast<float>(coefficient * std::pow(rate, power));
    };
    x = clamp(x, -scaled(range, -1), scaled(range, -1));
    const Expr squared = x * x;
    const Expr ratio = (squared * scaled(height * above[0], -1) + scaled(height * above[1], -3)) /
                       ((squared + scaled(below[0], -2)) * squared + scaled(below[1], -4));
    const Expr weighted = factor ? *factor * x : x;
    const Expr line = weighted * scaled(height * linear, 1);
    return (middle == 0 ? line : line + middle) + ratio * weighted;
}

Expr square(Expr x) { return x * x; }

// For an x that is not positive.
Expr exponential_minus_one(Expr x) {
    return exponential(1, clamp(x, -exp_range, 0)).minus_one().as(Curve::exponential_minus_one, x);
}

Expr softsign(Expr x) {
    const Expr finite = clamp(x, -1e30F, 1e30F);
    return finite / (1 + magnitude(finite));
}

// max(x, 0) + log(1 + u) with u = exp(-|x|), by the series of 2 atanh(u / (2 + u)).
Expr softplus(Expr x) {
    static constexpr std::array series{2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7,
                                       2.0F / 5,  2.0F / 3,  2.0F};
    const Expr u = exponential(-1, at_most(exp_range, magnitude(x))).value();
    const Expr ratio = u / (u + 2);
    return (at_least(0, x) + ratio * polynomial(ratio * ratio, series)).as(Curve::softplus, x);
}

} // namespace

// As a square, so that it overflows and underflows where it should.
Expr exponential_of(Expr x) {
    return square(exponential(0.5F, clamp(x, -2 * exp_range, 2 * exp_range)).value())
        .as(Curve::exponential, x);
}

// Near 0 its Taylor series, and elsewhere formula 7.1.26 of Abramowitz and Stegun, which is
// within 1.5e-7.
Expr error_function(Expr x) {
    constexpr float first = 2 * std::numbers::inv_sqrtpi_v<float>;
    static constexpr std::array series{-first / 1320, first / 216, -first / 42,
                                       first / 10,    -first / 3,  first};
    static constexpr std::array fit{1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F,
                                    0.254829592F};
    const Expr size = at_most(9, magnitude(x));
    const Expr t = 1 / (0.3275911F * size + 1);
    const Expr far = 1 - t * polynomial(t, fit) * exponential(-1, square(size)).value();
    return if_at_most(size, 0.5F, x * polynomial(square(x), series), if_at_most(x, 0, 0 - far, far))
        .as(Curve::error_function, x);
}

// A float of 2^23 or more has no fraction, so adding that much rounds it away.
Expr rounded(Expr x) {
    constexpr float whole = 0x1p23F;
    const Expr size = magnitude(x);
    const Expr nearest = size + whole - whole;
    return if_at_most(size, whole, if_at_most(0, x, nearest, -1 * nearest), x).as(Curve::flat, x);
}

Activation::Activation(ActivationKind kind) : kind(kind) {
    switch (kind) {
    case ActivationKind::leaky_relu: alpha = 0.01F; break;
    case ActivationKind::hard_sigmoid: alpha = 0.2F, beta = 0.5F; break;
    case ActivationKind::scaled_tanh: alpha = 1, beta = 1; break;
    case ActivationKind::thresholded_relu:
    case ActivationKind::elu:
    case ActivationKind::affine: alpha = 1; break;
    default: break;
    }
}

int Activation::parameter_count() const {
    switch (kind) {
    case ActivationKind::relu:
    case ActivationKind::leaky_relu:
    case ActivationKind::thresholded_relu:
    case ActivationKind::elu: return 1;
    case ActivationKind::hard_sigmoid:
    case ActivationKind::scaled_tanh:
    case ActivationKind::affine: return 2;
    default: return 0;
    }
}

Expr Activation::operator()(Expr x) const {
    switch (kind) {
    case ActivationKind::identity:
    case ActivationKind::softmax:
    case ActivationKind::log_softmax: break;
    case ActivationKind::relu:
    case ActivationKind::leaky_relu:
        return alpha == 0 ? at_least(0, x).as(Curve::rectified, x) : if_at_most(x, 0, alpha * x, x);
    case ActivationKind::tanh: return is_fast ? fitted_tanh(x, 1, 1, 0) : tanh(x);
    case ActivationKind::sigmoid: return is_fast ? fitted_tanh(x, 0.5F, 0.5F, 0.5F) : sigmoid(x);
    case ActivationKind::thresholded_relu: return if_at_most(x, alpha, 0, x);
    case ActivationKind::elu: return if_at_most(x, 0, alpha * exponential_minus_one(x), x);
    case ActivationKind::hard_sigmoid: return clamp(alpha * x + beta, 0, 1);
    case ActivationKind::scaled_tanh: return alpha * tanh(beta * x);
    case ActivationKind::affine: return alpha * x + beta;
    case ActivationKind::softsign: return softsign(x);
    case ActivationKind::softplus: return softplus(x);
    }
    return x;
}

Expr Activation::times(Expr factor, Expr x) const {
    return is_fast && kind == ActivationKind::tanh ? fitted_tanh(x, 1, 1, 0, factor)
                                                   : factor * (*this)(x);
}

Expr Activation::slope(Expr x, Expr y) const {
    switch (kind) {
    case ActivationKind::identity:
    case ActivationKind::softmax:
    case ActivationKind::log_softmax: break;
    case ActivationKind::relu:
    case ActivationKind::leaky_relu: return if_at_most(x, 0, alpha, 1);
    case ActivationKind::tanh: return 1 - square(y);
    case ActivationKind::sigmoid: return y * (1 - y);
    case ActivationKind::thresholded_relu: return if_at_most(x, alpha, 0, 1);
    case ActivationKind::elu: return if_at_most(x, 0, y + alpha, 1);
    case ActivationKind::hard_sigmoid: return if_at_most(y * (1 - y), 0, 0, alpha);
    case ActivationKind::scaled_tanh: return alpha * beta * (1 - square(tanh(beta * x)));
    case ActivationKind::affine: return alpha;
    case ActivationKind::softsign: return square(1 - magnitude(y));
    case ActivationKind::softplus: return sigmoid(x);
    }
    return 1;
}

} // namespace rnnc
