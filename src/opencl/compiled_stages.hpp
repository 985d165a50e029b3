// The kernels of a Stage or a Scan, and for a Scan the choice among them: a launch for each stage
// of each step, or one launch for many steps.
#pragma once

#include "opencl/sequence.hpp"

namespace rnnc::opencl {

struct StageBuffers {
    std::function<Address(ValueId)> start_of;
    cl_mem sums;
    Buffer &mail;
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
        std::vector<ProductShape> stages{};
        std::vector<StageKernels> of_stage{};
        std::optional<SequenceKernel> sequence{};
        const Kernel *each_position = nullptr; // outside a Scan
    };

    Kernels build(const std::string &format, std::span<const LoweredStages> all,
                  Range directions) const;
    Tiling tiling_of(const Kernels &kernels, size_t stage, int64_t batch) const;
    // None where a launch for each step is better.
    std::optional<SequenceKernel::Sharing> sharing_of(const Kernels &kernels, int64_t steps,
                                                      int64_t batch) const;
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
