// How a stage is cut into tiles that fit a vector unit's registers. A tile is some rows by some
// vectors of units, with all their gates. Its columns are multiplied in one pass or a few.
#pragma once

#include "cpu/kernel.hpp"

namespace rnnc::cpu::x64 {

// All that the emitter needs to know about an instruction set.
struct VectorUnit {
    const char *name;
    int lanes;
    int registers;
    bool has_masks;

    int bytes() const { return lanes * static_cast<int>(sizeof(float)); }
};

inline constexpr VectorUnit avx2_unit{"avx2", 8, 16, false};
inline constexpr VectorUnit avx512_unit{"avx512", 16, 32, true};

inline constexpr int tallest_tile = 6;

// Into how many passes, of nearly equal width, a tile's columns are split.
int pass_count(const VectorUnit &unit, int rows, int columns);

// A power of two, which may exceed the stage's number of vectors.
int tile_vectors(const VectorUnit &unit, const KernelSpec &spec, int rows);

} // namespace rnnc::cpu::x64
