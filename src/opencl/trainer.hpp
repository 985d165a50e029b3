// A session's training on a device: it provides each pass's memory, and holds the gradients.
#pragma once

#include "opencl/backward_pass.hpp"

namespace rnnc::opencl {

class DeviceTrainer final : public Trainer {
public:
    explicit DeviceTrainer(Workspace &workspace);

    void prepare_record(const Call &call, std::unique_ptr<Tape> &tape) override;
    void record(const Call &call, const Dropout &dropout, Tape &tape) override;
    void prepare_backward(const Tape &tape) override;
    void backward(const Tape &tape, const BackwardCall &call) override;
    const CallGradients &call_gradients() override;

    void read_gradient(size_t tensor, float *data) const override;
    void write_gradient(size_t tensor, const float *data) override;
    double gradient_norm() override;
    int64_t bytes() const override;

    const Queue &queue() const { return workspace_.queue; }
    cl_mem weight_gradients() const { return gradients_.of_weights.memory(); }

private:
    void allocate_weight_gradients();

    Workspace &workspace_;
    const CompiledStack &stack_;
    const Kernel &sum_squares_;
    Gradients gradients_;
    Call differentiated_;
    std::optional<CallGradients> fetched_; // only once they are asked for
};

// Of kernels/optimizer.cl.
const Kernel &optimizer_kernel(const Device &device, const char *name);

} // namespace rnnc::opencl
