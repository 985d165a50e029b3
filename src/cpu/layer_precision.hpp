// Which layers of a narrow plan are narrow. One that would gain no time stays f32, and exact.
#pragma once

#include "cpu/kernel.hpp"
#include "cpu/machine.hpp"
#include "model/structure.hpp"

namespace rnnc::cpu {

std::vector<Precision> choose_precisions(const Structure &structure, Precision wanted, bool forced,
                                         const KernelFactory &kernels, const Machine &machine);

} // namespace rnnc::cpu
