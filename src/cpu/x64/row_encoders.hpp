#pragma once

#include "cpu/kernel.hpp"

namespace rnnc::cpu::x64 {

RowEncoder encode_rows_with_avx2;
RowEncoder encode_rows_with_avx512;

} // namespace rnnc::cpu::x64
