// The element-wise routines. src/generator prints the formulas' arithmetic when the library is
// built, and this takes it over a block.
#pragma once

#include "cpu/portable/vector/lanes.hpp"

namespace rnnc::cpu::portable {
namespace { // NOLINT(*-namespaces, *-anonymous-namespace-in-header)

template <int input_count, int result_count, void (*compute)(const Lanes *, Lanes *)>
void over_block(const Operand *operands, const Block &block) {
    constexpr int count = input_count + result_count;
    const Size first = block.first_unit;
    const Size last = block.last_unit;
    float *row[count];
    RNN_UNROLL (at, count) row[at] = address_of(operands[at], block);
    for (Size rows = block.rows;;) {
        Size unit = first;
        do {
            Lanes values[count];
            RNN_UNROLL (at, input_count) values[at] = load(row[at] + unit);
            compute(values, values + input_count);
            RNN_UNROLL (at, result_count)
                store(row[input_count + at] + unit, values[input_count + at]);
        } while ((unit += lanes) != last);
        if (--rows == 0) return;
        RNN_UNROLL (at, count) row[at] += operands[at].row_stride;
    }
}

#include "cpu/portable/formula_routines.inc"

inline void spread(const Operand *operands, const Block &block) {
    const float *from = address_of(operands[0], block);
    float *to = address_of(operands[1], block);
    const Size from_stride = operands[0].row_stride, to_stride = operands[1].row_stride;
    const Size first = block.first_unit, last = block.last_unit;
    for (Size rows = block.rows; rows > 0; --rows, from += from_stride, to += to_stride) {
        const Lanes number = in_lanes(*from);
        for (Size unit = first; unit != last; unit += lanes) store(to + unit, number);
    }
}

inline void store_block(const Operand *operands, const Block &block) {
    const float *from = address_of(operands[0], block);
    float *to = address_of(operands[1], block);
    const Size from_stride = operands[0].row_stride, to_stride = operands[1].row_stride;
    const Size first = block.first_unit, last = block.last_stored_unit;
    for (Size rows = block.rows; rows > 0; --rows, from += from_stride, to += to_stride) {
        Size unit = first;
        for (; unit + lanes <= last; unit += lanes) store(to + unit, load(from + unit));
        if (unit == last) continue;
#pragma GCC unroll 4
        for (Size piece = lanes / 2; piece > 0; piece /= 2) {
            if ((last & piece) == 0) continue;
            __builtin_memmove(to + unit, from + unit, piece * sizeof(float));
            unit += piece;
        }
    }
}

} // namespace
} // namespace rnnc::cpu::portable
