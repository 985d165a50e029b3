// The element-wise routines. src/generator prints the formulas' arithmetic when the library is
// built, and this takes it over a block.
#pragma once

#include "cpu/portable/vector/lanes.hpp"

namespace rnnc::cpu::portable {
namespace { // NOLINT(*-namespaces, *-anonymous-namespace-in-header)

template <int input_count, int result_count, void (*compute)(const Lanes *, Lanes *)>
void over_block(const Operand *operands, const Block &block) {
    constexpr int count = input_count + result_count;
    const Size end = block.width * Size{sizeof(float)};
    std::byte *row[count];
    RNN_UNROLL (at, count) row[at] = address_of(operands[at], block);
    for (Size rows = block.rows;;) {
        Size along = 0;
        do {
            Lanes values[count];
            RNN_UNROLL (at, input_count) values[at] = load(row[at] + along);
            compute(values, values + input_count);
            RNN_UNROLL (at, result_count)
                store(row[input_count + at] + along, values[input_count + at]);
        } while ((along += vector_bytes) != end);
        if (--rows == 0) return;
        RNN_UNROLL (at, count) row[at] += operands[at].row_stride;
    }
}

#include "cpu/portable/formula_routines.inc"

inline void spread(const Operand *operands, const Block &block) {
    const std::byte *from = address_of(operands[0], block);
    std::byte *to = address_of(operands[1], block);
    const Size from_stride = operands[0].row_stride, to_stride = operands[1].row_stride;
    const Size end = block.width * Size{sizeof(float)};
    for (Size rows = block.rows; rows > 0; --rows, from += from_stride, to += to_stride) {
        const Lanes number = in_lanes(*at_unit_zero(from, block));
        for (Size along = 0; along != end; along += vector_bytes) store(to + along, number);
    }
}

inline void store_block(const Operand *operands, const Block &block) {
    const std::byte *from = address_of(operands[0], block);
    std::byte *to = address_of(operands[1], block);
    const Size from_stride = operands[0].row_stride, to_stride = operands[1].row_stride;
    const Size end = block.stored_width * Size{sizeof(float)};
    for (Size rows = block.rows; rows > 0; --rows, from += from_stride, to += to_stride) {
        Size along = 0;
        for (; along + vector_bytes <= end; along += vector_bytes)
            store(to + along, load(from + along));
        if (along == end) continue;
#pragma GCC unroll 4
        for (Size piece = vector_bytes / 2; piece >= Size{sizeof(float)}; piece /= 2) {
            if ((end & piece) == 0) continue;
            __builtin_memmove(to + along, from + along, piece);
            along += piece;
        }
    }
}

} // namespace
} // namespace rnnc::cpu::portable
