// Losses over the output of a session's last call. Each returns the mean, which is 0 where nothing
// counts, and fills in its gradient unless that is empty.
#pragma once

#include "runtime/training.hpp"

#include <cfloat>

namespace rnnc {

enum class Loss : int32_t {
    mse = RNN_LOSS_MSE,
    l1 = RNN_LOSS_L1,
    huber = RNN_LOSS_HUBER,
    quantile = RNN_LOSS_QUANTILE,
    binary_cross_entropy = RNN_LOSS_BINARY_CROSS_ENTROPY,
};

struct LossArrays {
    std::span<const float> output;
    std::span<float> gradient;
};

// Each list is empty, or has one number for all of a step's outputs, or one for each.
struct TargetLoss {
    Loss kind;
    std::span<const float> parameters{};
    std::span<const float> weights{};
};
double target_loss(const Training &session, const TargetLoss &loss, const LossArrays &arrays,
                   std::span<const float> target);

struct LabelLoss {
    std::span<const float> weights{}; // none, or one for each label
    double smoothing = 0;
};
double cross_entropy(const Training &session, const LabelLoss &loss, const LossArrays &arrays,
                     std::span<const int32_t> labels);

// Turns the gradient of a softmax's output into that of its input. An output that has underflowed
// counts as the least normal float, as in the cross-entropy.
inline void take_back_softmax(std::span<float> gradient, const float *output) {
    double total = 0;
    for (size_t at = 0; at < gradient.size(); ++at)
        total += gradient[at] * std::max(output[at], FLT_MIN);
    const auto mean = static_cast<float>(total);
    for (size_t at = 0; at < gradient.size(); ++at)
        gradient[at] = std::max(output[at], FLT_MIN) * (gradient[at] - mean);
}

// What backward takes for the slope of a model's last sigmoid, which has given this.
inline float sigmoid_slope(float output) { return std::max(output * (1 - output), FLT_MIN); }

} // namespace rnnc
