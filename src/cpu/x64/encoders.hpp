// Turns rows of a source, and weights, into the narrow formats of product_format.hpp.
#pragma once

#include "cpu/kernel.hpp"

namespace rnnc::cpu::x64 {

RowEncoder encode_rows_with_avx2;
RowEncoder encode_rows_with_avx512;

WeightEncoder encode_weights_with_avx2;

} // namespace rnnc::cpu::x64
