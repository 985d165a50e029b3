// An optimizer's arithmetic on the host.
#pragma once

#include "os/memory.hpp"
#include "runtime/training_backend.hpp"

namespace rnnc {

double sum_of_squares(std::span<const float> values);

// The moments have as many numbers as the weights. The second is read only by an adaptive step.
void take_step(const Descent &step, std::span<float> weights, const float *gradient, float *first,
               float *second);
// Takes it on copies, and widens `outcome` to cover what it leaves.
void try_step(const Descent &step, std::span<const float> weights, const float *gradient,
              const float *first, const float *second, StepOutcome &outcome);

struct HostMoments final : Moments {
    explicit HostMoments(int64_t count) : values(count) {}

    void read(float *data) const override { std::copy_n(values.data(), values.size(), data); }
    void write(const float *data) override { std::copy_n(data, values.size(), values.data()); }

    AlignedBuffer values;
};

} // namespace rnnc
