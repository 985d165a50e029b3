// Emits the function that walks a stage's tiles of one height: for each, the products and then the
// graph, with the sums in registers or on the stack between them.
#pragma once

#include "cpu/x64/assembler.hpp"

namespace rnnc::cpu::x64 {

// Which tiles one call of generated code runs: for each vector from `first_vector` in steps of
// `vector_step`, until `end_vector` is reached exactly, the tiles of rows [first_row, last_row).
// With more than one step it then moves the sweep's buffers on, and goes through them again.
struct Walk {
    int64_t first_row;
    int64_t last_row;
    int64_t first_vector;
    int64_t vector_step;
    int64_t end_vector;
    Steps steps;

    // The generated code's own.
    int64_t current_row;
    int64_t current_vector;
};

using WalkFunction = void(const Sweep *sweep, Walk *walk);

void emit_tile_walk(Assembler &code, const KernelSpec &spec, int rows, int vectors);

} // namespace rnnc::cpu::x64
