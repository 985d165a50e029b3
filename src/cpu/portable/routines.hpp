// The static kernels serve wherever code cannot be generated. Each is a short list of calls to the
// routines here, which vector/ defines once, and which are compiled for each instruction set.
//
// A kernel takes a *block* of rows and units at a time. Passes multiply some of its columns in
// registers, and then formulas take the sums through the stage's graph. What lies between two
// calls is in *strips*, which are small enough to stay in the L1 cache.
#pragma once

#include "cpu/kernel.hpp"

#include <cstddef>

// The routines may call no inline function of another header, not even std::array's. The linker
// could take their copy of it, with its wider instructions, for the whole library.
// NOLINTBEGIN(*-avoid-c-arrays)
namespace rnnc::cpu::portable {

// Not int64_t, which would cost WebAssembly a conversion for each address.
using Size = std::ptrdiff_t;

inline constexpr int strip_buffer = buffer_count;
inline constexpr int constant_buffer = buffer_count + 1;

// Its sizes count bytes, which an address takes without a shift.
struct Operand {
    Size buffer = 0;
    Size offset = 0;
    Size row_stride = 0;
};

struct Block {
    std::byte *buffers[constant_buffer + 1]; // each at the block's first row and first unit
    const float *weights;                    // at unit 0
    Size first_unit;
    Size rows;
    Size width;        // in whole vectors
    Size stored_width; // less, at the end of rows that have no padding
    Size depth;        // the sweep's
};

// Its operands are its inputs, and then its results. A result may lie where an input does. A cell's
// first result is mostly both a state and an output, so its formula has a further operand for that.
using Formula = void(const Operand *operands, const Block &block);

// As a Product. Its own sizes count floats.
struct Factors {
    Operand source;
    Size source_step;
    Size depth;
    Size first_column;
    Size column_stride;
    Size column_step;
};

// Products that add to the same sums, which stay in registers from one to the next.
struct Multiplication {
    const Factors *first_product;
    const Factors *last_product;
    // These have an element for each column of a block.
    const Operand *starts;
    const Operand *sums;
    const Operand *code_values; // of integer sums
    Size gates;
    Size block_depth; // of integer sums
};

// Takes the block's rows, which are a multiple of its own height, through some columns. The first
// of those is counted both within the block and within the stage.
using PassFunction = void(const Multiplication &multiplication, const Block &block,
                          Size block_column, Size stage_column);

inline constexpr int tallest_pass = 6;
inline constexpr int widest_pass = 16;

// For one format.
struct Passes {
    struct Pass {
        Size width;
        PassFunction *function;
    };

    int tallest;
    // By height, from 1 on. Each list starts with the widest pass, and ends with one of width 1.
    const Pass *of_height[tallest_pass];
};

struct Routines {
    const char *name;
    int lanes;
    const Passes *f32;
    const Passes *f16;
    const Passes *bf16;
    const Passes *s16;
    const Passes *s8;
    const Passes *s8_by_s8; // null without such an instruction; the others' sources are s16
    bool multiplies_pairs;  // of s16, in one instruction
    Formula *const *formulas;
    Formula *spread; // of a number for each row
    Formula *store;  // a copy that ends at the last stored unit
    PlaneCopier *(*copier_for)(const Plane &plane);
    PlaneCopier *(*summer_for)(const Plane &plane);
};

// What every processor of this architecture has: SSE2, NEON or WebAssembly's SIMD.
extern const Routines baseline_routines;
#if defined(__x86_64__)
extern const Routines avx2_routines;
#elif defined(__aarch64__)
extern const Passes neon_dot_passes;
#endif

} // namespace rnnc::cpu::portable
// NOLINTEND(*-avoid-c-arrays)
