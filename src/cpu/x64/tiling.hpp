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
    bool has_integer_dots = false; // VNNI
    bool has_bf16_dots = false;
    bool has_matrix_unit = false; // AMX
    bool minds_signal_stacks = false;

    int bytes() const { return lanes * static_cast<int>(sizeof(float)); }
};

inline constexpr VectorUnit avx2_unit{"avx2", 8, 16, false};
inline constexpr VectorUnit avx512_unit{"avx512", 16, 32, true};

inline constexpr int tallest_tile = 6;

// Whether a pass needs the last register: for the mask that widens bf16, or for a product on its
// way to an integer sum.
inline bool needs_spare_register(const VectorUnit &unit, const ProductFormat &format) {
    return format.sums_integers() ? !unit.has_integer_dots
                                  : format.weights == ElementType::bf16 && !format.encodes_source();
}

// Where one row reads a wide matrix that is not packed, each k is a longer jump than the hardware
// foresees. So it takes long runs of columns, and fetches them ahead. AVX2's are too short to gain.
bool takes_long_runs(const VectorUnit &unit, const Product &product, int rows);

// Into how many passes, of nearly equal width, a tile's columns are split.
int pass_count(const VectorUnit &unit, const Product &product, int rows, int columns);

struct Tiling {
    // In vectors. Each width divides it, unless it is all the stage's vectors.
    int64_t grain = 1;
    std::array<int, tallest_tile + 1> widths{}; // for each height that is asked for
};
Tiling choose_tiling(const VectorUnit &unit, const KernelSpec &spec, Range heights);

} // namespace rnnc::cpu::x64
