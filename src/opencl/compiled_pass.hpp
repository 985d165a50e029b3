// The kernels that take one layer through its steps, forward or backward, and the choice among
// them: a launch for each stage of each step, or one launch for many steps.
#pragma once

#include "opencl/lowering.hpp"
#include "opencl/stage_kernels.hpp"

namespace rnnc::opencl {

// As the Job of kernels/pass_job.cl.
struct PassBuffers {
    View input;
    View output;
    cl_mem states;
    cl_mem kept;
    cl_mem sums;
    cl_mem attention;
    int64_t parity;
};

class CompiledPass {
public:
    // With a lowered pass for each direction.
    CompiledPass(const Device &device, const Weights &weights, const std::string &format,
                 std::vector<LoweredPass> sides, bool is_backward);

    void run(const Queue &queue, const Positions &positions, const PassBuffers &buffers) const;
    // Of a recurrent layer.
    std::string describe(int64_t batch) const;

private:
    // Directions whose text is the same share their launches.
    struct Kernels {
        Range sides;
        std::vector<ProductShape> stages;
        std::vector<StageKernels> of_stage{};
        const Kernel *whole = nullptr; // for many steps
        int64_t resident_count = 0;    // of the weights that it copies to the chip
    };

    Kernels build(const std::string &format, const LoweredPass &lowered, Range sides) const;
    Tiling tiling_of(const Kernels &kernels, size_t stage, int64_t batch) const;
    // How the kernel for many steps takes them. It has 0 steps where a launch a step is better.
    struct Stretch {
        int64_t steps;
        double step_cost; // of a group
    };
    Stretch stretch_of(const Kernels &kernels, int64_t batch) const;
    void run(const Kernels &kernels, const Queue &queue, const Positions &positions,
             const PassBuffers &buffers) const;

    const Device &device_;
    const Weights &weights_;
    bool is_backward_;
    std::vector<Kernels> kernels_;
    int64_t table_size_;
    Buffer tables_;
};

} // namespace rnnc::opencl
