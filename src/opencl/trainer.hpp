// A session's training on a device: it provides each pass's memory, and holds the gradients.
#pragma once

#include "opencl/runner.hpp"
#include "opencl/weights.hpp"
#include "runtime/training_backend.hpp"

namespace rnnc::opencl {

class DeviceTrainer final : public Trainer {
public:
    DeviceTrainer(const CompiledProgram &program, const Structure &structure, Workspace &workspace);

    void prepare_record(const Call &call, std::unique_ptr<Tape> &tape) override;
    void record(const Call &call, const Dropout &dropout, Tape &tape) override;
    void prepare_backward(const Tape &tape) override;
    void backward(const Tape &tape, const BackwardCall &call) override;
    const CallGradients &call_gradients() override;

    void read_gradient(size_t entry, float *data) const override;
    void write_gradient(size_t entry, const float *data) override;
    double gradient_norm() override;
    int64_t bytes() const override;

    const Queue &queue() const { return workspace_.queue; }
    cl_mem weight_gradients() const { return gradients_.of_weights.memory(); }

private:
    void allocate_weight_gradients();

    const CompiledProgram &program_;
    const Structure &structure_;
    Workspace &workspace_;
    const Kernel &sum_squares_;
    Gradients gradients_;
    Call differentiated_;
    std::optional<CallGradients> fetched_; // only once they are asked for
};

// Of kernels/optimizer.cl.
const Kernel &optimizer_kernel(const Device &device, const char *name);

// A training plan's master weights, which stay on the device, and the optimizer's step on them.
class DeviceWeights final : public TrainedWeights {
public:
    // The queue is the engine's.
    DeviceWeights(const Queue &queue, const Weights &weights, Model design);

    const Model &design() const override { return design_; }
    void read(Model &model) const override;
    void write(const Model &model) override;
    std::unique_ptr<Moments> create_moments(int64_t arrays) const override;
    StepOutcome try_step(const WeightGradients &gradients, const Moments &moments,
                         const Descent &descent, size_t entry) const override;
    void descend(WeightGradients &gradients, Moments &moments, const Descent &descent) override;

private:
    const Queue &queue_;
    const Weights &weights_;
    const Kernel &try_step_;
    const Kernel &descend_;
    Model design_;
};

} // namespace rnnc::opencl
