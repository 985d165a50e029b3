// The only way into src/cpu. The engine finds what the machine has, and chooses each plan's
// instruction set and precisions.
#pragma once

#include "cpu/kernel.hpp"
#include "cpu/schedule.hpp"
#include "model/structure.hpp"
#include "runtime/backend.hpp"

namespace rnnc::cpu {

// Which layers of a narrow plan are narrow. One that would gain no time stays f32, and exact.
std::vector<Precision> choose_precisions(const Structure &structure, Precision wanted,
                                         const Options &options, const KernelFactory &kernels,
                                         const Machine &machine);

std::shared_ptr<const Engine> create_engine();

} // namespace rnnc::cpu
