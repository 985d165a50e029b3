// A program with what a device adds to it: a place for each value, and kernels for each stage.
#pragma once

#include "opencl/compiled_stages.hpp"
#include "opencl/matrix_product.hpp"
#include "opencl/row_kernels.hpp"

namespace rnnc::opencl {

// What a plan's programs share.
struct Toolkit {
    Toolkit(const Queue &queue, const Model &model, const Program &program, Precision precision,
            bool for_training);

    const Device &device;
    const Structure structure; // for the shapes of what a caller reads
    const std::string format;
    const Weights weights;
    const Copier copier;
    const RowKernels row_kernels;
    const Multiplier by_matrix;           // by one of the packed matrices
    std::optional<Multiplier> by_numbers; // by f32 that is none of them, in training
};

struct CompiledInstruction {
    const Instruction &source;
    // Of a Stage or a Scan. A stage that only takes a gradient back through matrices has none: its
    // products go straight to its output.
    std::optional<CompiledStages> stages{};
    std::vector<Product> products{}; // that come before the steps
    int64_t sums_width = 0;
};

// It points into its own program, and so stays where it is.
struct CompiledProgram {
    // Refuses what the device cannot run.
    CompiledProgram(Program program, const Toolkit &kit);
    CompiledProgram(const CompiledProgram &) = delete;
    CompiledProgram &operator=(const CompiledProgram &) = delete;
    ~CompiledProgram() = default;

    // How many steps go through all the instructions at a time.
    int64_t chunk_steps(int64_t steps, int64_t batch) const;

    const Program source;
    const Toolkit &kit;
    const Layout layout;
    std::vector<CompiledInstruction> forward;
    std::vector<CompiledInstruction> backward;
    int64_t sums_width = 0; // the widest
};

} // namespace rnnc::opencl
