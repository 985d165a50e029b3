#include "runtime/optimizer.hpp"

#include "model/constants.hpp"

#include <cfloat>
#include <cmath>

namespace rnnc {

StepGuard::Bounds StepGuard::bounds_after(const Descent &descent, double gradient_norm) const {
    constexpr double room_for_rounding = 1.001;
    // Under this, a second moment that is flushed to zero would lengthen a move by more than that.
    constexpr float least_epsilon = 1e-15F;
    double move = descent.first_decay * bounds_.move;
    if (!descent.is_adaptive) {
        move += descent.gradient_scale * gradient_norm + descent.coupled_decay * bounds_.weight;
    } else if (descent.epsilon != epsilon_ || epsilon_ < least_epsilon ||
               descent.second_decay == 0) {
        return {INFINITY, INFINITY};
    } else {
        // Each of the two terms of m is divided by no less than the root of its own term of v.
        move = move / std::sqrt(descent.second_decay) +
               descent.first_gain / std::sqrt(descent.second_gain);
    }
    move *= room_for_rounding;
    return {(std::abs(descent.kept) + 2.0 * FLT_EPSILON) * bounds_.weight + descent.rate * move,
            move};
}

StepGuard::Bounds StepGuard::try_out(const Plan &plan, const WeightGradients &gradients,
                                     const Moments &moments, const Descent &descent) {
    Bounds bounds;
    for (size_t index = 0; index < plan.table().list().size(); ++index) {
        const WeightEntry &entry = plan.table().list()[index];
        const Precision precision = entry.shape.is_matrix ? plan.precision() : Precision::f32;
        const auto [weight, move] = plan.weights().try_step(gradients, moments, descent, index);
        if (weight > largest_weight(precision))
            fail(RNN_NOT_FINITE, "the ",
                 plan.is_chain()
                     ? concat(name_of(entry.role), " of ", plan.structure().mention(entry.layer))
                     : concat("weights ", in_quotes(plan.table().named()[index].name)),
                 " would reach ", weight, ", and ", name_of(precision), " holds only ",
                 largest_weight(precision), ", so no step was taken");
        bounds = {std::max<double>(bounds.weight, weight), std::max<double>(bounds.move, move)};
    }
    return bounds;
}

void StepGuard::check(const Plan &plan, const WeightGradients &gradients, const Moments &moments,
                      const Descent &descent, double gradient_norm) {
    const bool is_known = weights_version_ == plan.weights_version();
    const Bounds next = is_known ? bounds_after(descent, gradient_norm) : Bounds{};
    const bool is_safe =
        is_known && next.weight <= largest_weight(plan.precision()) && next.move <= FLT_MAX;
    bounds_ = is_safe ? next : try_out(plan, gradients, moments, descent);
    weights_version_ = plan.weights_version() + 1;
    epsilon_ = descent.epsilon;
}

} // namespace rnnc
