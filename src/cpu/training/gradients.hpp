// A session's weight gradients, and the optimizer's passes over them.
#pragma once

#include "cpu/training/backward_lowering.hpp"
#include "cpu/training/pass_thread.hpp"
#include "runtime/training_backend.hpp"

namespace rnnc::cpu {

struct CpuMoments final : Moments {
    explicit CpuMoments(int64_t count) : values(count) {}

    void read(float *data) const override { std::copy_n(values.data(), values.size(), data); }
    void write(const float *data) override { std::copy_n(data, values.size(), values.data()); }

    AlignedBuffer values;
};

class Gradients {
public:
    explicit Gradients(const Tensors &tensors);

    // A session that only runs forward never needs them.
    void allocate();
    int64_t bytes() const { return memory_.bytes(); }

    float *row(size_t tensor, int64_t index) const {
        return memory_.data() + starts_[tensor] + index * gradient_stride(tensors_.list()[tensor]);
    }
    void read(size_t tensor, float *data) const;
    void write(size_t tensor, const float *data);
    void clear(const PassThread &thread) const;

    // The norm is taken in two steps, so that its sum has one order on any number of threads.
    void sum_squares(const PassThread &thread);
    double norm() const;
    StepOutcome try_step(const Model &model, const CpuMoments &moments, const Descent &descent,
                         size_t tensor) const;
    void descend(const PassThread &thread, Model &model, CpuMoments &moments,
                 const Descent &descent) const;

private:
    // Some rows of a tensor.
    struct Block {
        size_t tensor;
        Range rows;
        double sum_of_squares = 0;
    };

    const Tensors &tensors_;
    std::vector<int64_t> starts_; // for each tensor, and one past the last
    std::vector<Block> blocks_;
    AlignedBuffer memory_;
};

} // namespace rnnc::cpu
