// Turns the forward stages that a cell recorded into kernels, by giving every slot, bias and matrix
// a place in memory.
#pragma once

#include "cpu/compiled_stack.hpp"
#include "cpu/kernel_cache.hpp"
#include "cpu/packing.hpp"

namespace rnnc::cpu {

// Raises the strides of the temporaries and the partial sums to what this step needs.
void make_room_for(const Step &step, CompiledLayer &layer);

// The stage has no weights yet.
struct LoweredStage {
    CompiledStage stage;
    WeightPacker packer;
};

std::vector<LoweredStage> compile_step(const Step &step, const CompiledLayer &layer,
                                       const Parameters &parameters, KernelCache &kernels);

// Makes the kernel, and fits the stage's grain to it.
const Kernel *compile_for(CompiledStage &stage, const KernelSpec &spec, const std::string &name,
                          KernelCache &kernels);
// KIND_INPUTSxUNITS_PART
std::string kernel_name(const Layer &layer, std::string_view part);
std::span<const float> block_of(const Layer &layer, const Parameters &parameters, Role role,
                                int block);

} // namespace rnnc::cpu
