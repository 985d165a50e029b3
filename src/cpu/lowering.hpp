// Describes a program's stages in the terms of kernel.hpp. It binds each value to one of a kernel's
// buffers, groups the terms of the sums into products, and gives every weight a packed place.
// Forward and backward stages are alike here.
#pragma once

#include "cpu/compiled_program.hpp"

namespace rnnc::cpu {

struct LoweredStage {
    KernelSpec spec;
    std::optional<KernelSpec> hoisting;
    WeightPacker packer;
};

// The bound stages have neither kernels nor weights yet.
struct LoweredStages {
    BoundStages bound;
    std::vector<LoweredStage> stages;
};

// Of a Recurrence with this state, or of one Stage with none.
LoweredStages lower_stages(const CompiledProgram &program, std::span<const Stage> stages,
                           ValueId state, const LayerWork &layer, const KernelFactory &kernels);

KernelSpec lower_gradient_product(const CompiledProgram &program, const Accumulate::Item &item);

} // namespace rnnc::cpu
