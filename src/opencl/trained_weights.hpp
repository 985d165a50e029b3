// A training plan's master weights, which stay on the device, and the optimizer's step on them.
#pragma once

#include "opencl/weights.hpp"
#include "runtime/training_backend.hpp"

namespace rnnc::opencl {

class DeviceWeights final : public TrainedWeights {
public:
    // The queue is the engine's.
    DeviceWeights(const Queue &queue, const Weights &weights, Model design);

    const Model &design() const override { return design_; }
    void read(Model &model) const override;
    void write(const Model &model) override;
    std::unique_ptr<Moments> create_moments(int64_t arrays) const override;
    StepOutcome try_step(const Trainer &gradients, const Moments &moments, const Descent &descent,
                         size_t tensor) const override;
    void descend(Trainer &gradients, Moments &moments, const Descent &descent) override;

private:
    const Queue &queue_;
    const Weights &weights_;
    const Kernel &try_step_;
    const Kernel &descend_;
    Model design_;
};

} // namespace rnnc::opencl
