// Losses over the output of a session's last call. Each returns the mean, which is 0 where nothing
// counts, and fills in its gradient unless that is empty.
#pragma once

#include "runtime/training.hpp"

namespace rnnc {

double mean_squared_error(const Training &session, std::span<const float> output,
                          std::span<const float> target, std::span<float> gradient);
double cross_entropy(const Training &session, std::span<const float> output,
                     std::span<const int32_t> labels, std::span<float> gradient);

} // namespace rnnc
