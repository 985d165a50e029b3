// Which layers of a narrow plan are narrow. One that would gain no time stays f32, and exact.
#pragma once

#include "cpu/machine.hpp"
#include "model/structure.hpp"
#include "runtime/options.hpp"

namespace rnnc::cpu {

std::vector<Precision> choose_precisions(const Structure &structure, Precision wanted, bool forced,
                                         Isa isa, const Machine &machine);

} // namespace rnnc::cpu
