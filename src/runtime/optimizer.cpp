#include "runtime/optimizer.hpp"

#include "model/constants.hpp"

#include <algorithm>
#include <cfloat>

namespace rnnc {
namespace {

// What the key's value should be, if this is not such a value.
const char *complaint(int32_t key, double value) {
    const auto unless = [](bool is_right, const char *text) { return is_right ? nullptr : text; };
    switch (key) {
    case RNN_OPTIMIZER_MAX_GRADIENT_NORM:
        return unless(value > 0, "a positive bound, or infinity for none");
    case RNN_OPTIMIZER_MOMENTUM:
    case RNN_OPTIMIZER_BETA1:
    case RNN_OPTIMIZER_BETA2: return unless(value >= 0 && value < 1, "at least 0 and less than 1");
    case RNN_OPTIMIZER_EPSILON:
        return unless(value >= FLT_MIN && value <= FLT_MAX, "a positive f32");
    case RNN_OPTIMIZER_STEP_COUNT:
        return unless(value >= 0 && value < 0x1p53 && value == std::trunc(value),
                      "a whole number, from 0");
    default: return unless(value >= 0 && value <= FLT_MAX, "a finite f32, from 0");
    }
}

} // namespace

Optimizer::Optimizer(std::shared_ptr<Plan> plan, Kind kind) : plan_(std::move(plan)), kind_(kind) {
    const int64_t arrays = kind == Kind::adamw ? 2 : 1;
    moments_ = plan_->weights().create_moments(arrays);
    values_ = {{RNN_OPTIMIZER_LEARNING_RATE, 1e-3},
               {RNN_OPTIMIZER_WEIGHT_DECAY, kind == Kind::adamw ? 0.01 : 0},
               {RNN_OPTIMIZER_MAX_GRADIENT_NORM, INFINITY},
               {RNN_OPTIMIZER_STEP_COUNT, 0},
               {RNN_OPTIMIZER_GRADIENT_NORM, 0},
               {RNN_OPTIMIZER_MOMENT_COUNT, arrays * plan_->table().element_count()}};
    if (kind == Kind::sgd)
        values_[RNN_OPTIMIZER_MOMENTUM] = 0;
    else
        values_.insert({{RNN_OPTIMIZER_BETA1, 0.9},
                        {RNN_OPTIMIZER_BETA2, 0.999},
                        {RNN_OPTIMIZER_EPSILON, 1e-8}});
}

double Optimizer::get(int32_t key) const {
    if (!values_.contains(key))
        fail(RNN_INVALID_ARGUMENT, name_of(kind_), " has no ", constant_name(key));
    return values_.at(key);
}

void Optimizer::set(int32_t key, double value) {
    get(key);
    if (key == RNN_OPTIMIZER_GRADIENT_NORM || key == RNN_OPTIMIZER_MOMENT_COUNT)
        fail(RNN_INVALID_ARGUMENT, constant_name(key), " can only be read");
    if (const char *expected = complaint(key, value))
        fail(RNN_INVALID_ARGUMENT, constant_name(key), " is ", value, "; expected ", expected);
    values_[key] = value;
}

Descent Optimizer::descent_for(double gradient_norm) const {
    const auto f32 = [](double value) { return static_cast<float>(value); };
    const double rate = get(RNN_OPTIMIZER_LEARNING_RATE);
    const double decay = get(RNN_OPTIMIZER_WEIGHT_DECAY);
    const float scale =
        f32(std::min(1.0, get(RNN_OPTIMIZER_MAX_GRADIENT_NORM) / (gradient_norm + 1e-6)));
    constexpr double largest_norm = 1e19; // a second moment holds squares
    if (gradient_norm * scale > largest_norm)
        fail(RNN_NOT_FINITE, "the gradients have a norm of ", gradient_norm,
             ", too large for f32, so no step was taken");
    if (kind_ == Kind::sgd)
        return {.gradient_scale = scale,
                .coupled_decay = f32(decay),
                .first_decay = f32(get(RNN_OPTIMIZER_MOMENTUM)),
                .rate = f32(rate)};

    const double step = get(RNN_OPTIMIZER_STEP_COUNT) + 1;
    const double beta1 = get(RNN_OPTIMIZER_BETA1);
    const double beta2 = get(RNN_OPTIMIZER_BETA2);
    return {.is_adaptive = true,
            .gradient_scale = scale,
            .first_decay = f32(beta1),
            .first_gain = f32(1 - beta1),
            .second_decay = f32(beta2),
            .second_gain = f32(1 - beta2),
            .kept = f32(1 - rate * decay),
            .rate = f32(rate / (1 - std::pow(beta1, step))),
            .root_scale = f32(1 / std::sqrt(1 - std::pow(beta2, step))),
            .epsilon = f32(get(RNN_OPTIMIZER_EPSILON))};
}

void Optimizer::step(const Training &session) {
    if (&session.plan() != plan_.get())
        fail(RNN_INVALID_ARGUMENT, "the session is on another plan than the optimizer's");
    WeightGradients &gradients = session.gradients();
    values_[RNN_OPTIMIZER_GRADIENT_NORM] = plan_->descend(gradients, *moments_, [&](double norm) {
        const Descent descent = descent_for(norm);
        guard_.check(*plan_, gradients, *moments_, descent, norm);
        return descent;
    });
    ++values_[RNN_OPTIMIZER_STEP_COUNT];
}

void Optimizer::check_moment_count(size_t count) const {
    const auto expected = static_cast<size_t>(get(RNN_OPTIMIZER_MOMENT_COUNT));
    if (count != expected)
        fail(RNN_INVALID_ARGUMENT, "count is ", count, "; expected ", expected,
             ", the optimizer's RNN_OPTIMIZER_MOMENT_COUNT");
}

void Optimizer::get_moments(std::span<float> data) const {
    check_moment_count(data.size());
    moments_->read(data.data());
}

void Optimizer::set_moments(std::span<const float> data) {
    check_moment_count(data.size());
    // Either would turn the weights to NaN at the next step.
    for (int64_t at = 0; at < std::ssize(data); ++at)
        if (!std::isfinite(data[at]) || (at >= plan_->table().element_count() && data[at] < 0))
            fail(RNN_INVALID_ARGUMENT, "data[", at, "] is ", data[at],
                 "; expected finite moments, and no negative second one");
    guard_.forget();
    moments_->write(data.data());
}

} // namespace rnnc
