#pragma once

#include "cpu/kernel.hpp"

namespace rnnc::cpu::x64 {

WeightEncoder encode_weights_with_avx2;

} // namespace rnnc::cpu::x64
