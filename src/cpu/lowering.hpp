// Turns the stages that a cell recorded into packed weights and kernels, by giving every slot,
// bias and matrix a place in memory.
#pragma once

#include "cpu/compiled_stack.hpp"
#include "cpu/kernel_cache.hpp"

namespace rnnc::cpu {

// Raises the strides of the temporaries and the partial sums to what this step needs.
void make_room_for(const Step &step, CompiledLayer &layer);

std::vector<CompiledStage> compile_step(const Step &step, const CompiledLayer &layer,
                                        const Parameters &parameters, KernelCache &kernels);

} // namespace rnnc::cpu
