// A kernel whose products run on the matrix unit. That leaves a block of them in the taken buffer,
// and a vector kernel takes them through the graph while they are in cache.
#pragma once

#include "cpu/x64/kernels.hpp"
#include "cpu/x64/tiling.hpp"

namespace rnnc::cpu::x64 {

bool suits_matrix_unit(const KernelSpec &spec);

std::unique_ptr<Kernel> create_matrix_kernel(const VectorUnit &unit, const KernelSpec &spec,
                                             const std::string &name, Inspection inspection);

} // namespace rnnc::cpu::x64
