// Copies between layouts, in AVX2. They are compiled and not generated, since a graph has hundreds
// that take a few nanoseconds each.
#pragma once

#include "cpu/kernel.hpp"

namespace rnnc::cpu::x64 {

// Null if none suits.
PlaneCopier *copier_with_avx2(const Plane &plane);

} // namespace rnnc::cpu::x64
