// The kernels of a Stage or a Scan, and for a Scan the choice among them: a launch for each stage
// of each step, or one launch for many steps.
#pragma once

#include "opencl/lowering.hpp"
#include "opencl/tiling.hpp"

namespace rnnc::opencl {

struct StageBuffers {
    std::function<Address(ValueId)> start_of;
    cl_mem sums;
    int64_t parity; // the copy from which the states start
};

class CompiledStages {
public:
    CompiledStages(const Device &device, const Weights &weights, const std::string &format,
                   std::vector<LoweredStages> directions, bool is_scan);

    void run(const Queue &queue, const Positions &positions, const StageBuffers &buffers) const;
    // Of a Scan.
    std::string describe(int64_t batch) const;

private:
    // Directions whose text is the same share their launches.
    struct Kernels {
        Range directions;
        std::vector<ProductShape> stages;
        std::vector<StageKernels> of_stage{};
        const Kernel *whole = nullptr; // for many steps
        int64_t resident_count = 0;    // of the weights that it copies to the chip
    };

    Kernels build(const std::string &format, const LoweredStages &lowered, Range directions) const;
    Tiling tiling_of(const Kernels &kernels, size_t stage, int64_t batch) const;
    // How the kernel for many steps takes them. It has 0 steps where a launch a step is better.
    struct Stretch {
        int64_t steps;
        double step_cost; // of a group
    };
    Stretch stretch_of(const Kernels &kernels, int64_t batch) const;
    void run(const Kernels &kernels, const Queue &queue, const Positions &positions,
             const StageBuffers &buffers) const;

    const Device &device_;
    const Weights &weights_;
    bool is_scan_;
    std::vector<std::vector<ValueId>> operands_; // for each direction
    std::vector<Kernels> kernels_;
    int64_t table_size_;
    Buffer tables_;
};

} // namespace rnnc::opencl
