// Emits the function that walks a stage's tiles of one height: for each, the products and then the
// graph, with the sums in registers or on the stack between them.
#pragma once

#include "cpu/x64/assembler.hpp"

namespace rnnc::cpu::x64 {

// For each tile's first vector, from `vector` in steps of `vector_step` until `end_vector` is
// reached exactly, runs the tiles of rows [first_row, last_row). It reads only the sweep's buffers.
using TileWalk = void(const Sweep *sweep, int64_t first_row, int64_t last_row, int64_t vector,
                      int64_t vector_step, int64_t end_vector);

void emit_tile_walk(Assembler &code, const KernelSpec &spec, int rows, int vectors);

} // namespace rnnc::cpu::x64
