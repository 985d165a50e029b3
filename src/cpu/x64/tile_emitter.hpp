// Emits the function that walks a stage's tiles of one height: for each, the products and then the
// graph, with the sums in registers or on the stack between them.
#pragma once

#include "cpu/x64/assembler.hpp"

namespace rnnc::cpu::x64 {

// The code is a WalkFunction.
void emit_tile_walk(Assembler &code, const KernelSpec &spec, int rows, int vectors);

} // namespace rnnc::cpu::x64
