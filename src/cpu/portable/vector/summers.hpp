// The sum of each row of a plane, taken in f64. A row's order of additions follows from its length
// and from which way it lies, and from nothing else.
#pragma once

#include "cpu/portable/vector/lanes.hpp"

// NOLINTBEGIN(*-avoid-c-arrays)
namespace rnnc::cpu::portable {
namespace { // NOLINT(*-namespaces, *-anonymous-namespace-in-header)

constexpr int double_lanes = lanes / 2;

using Doubles = double __attribute__((vector_size(vector_bytes)));

RNN_INLINE Doubles widened(const float *from) {
#if defined(__AVX2__)
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    using Half = float __attribute__((vector_size(vector_bytes / 2)));
    return __builtin_convertvector(load<Half>(from), Doubles);
#endif
}

inline void sum_dense_rows(const Plane &plane, const float *from, float *to) {
    constexpr int ways = 4;
    const Size columns = plane.columns, from_row = plane.from_row_stride;
    for (Size rows = plane.rows; rows > 0; --rows, from += from_row, to += plane.to_row_stride) {
        Doubles totals[ways]{};
        Size at = 0;
        for (; at + Size{ways} * double_lanes <= columns; at += Size{ways} * double_lanes)
            RNN_UNROLL (way, ways) totals[way] += widened(from + at + Size{way} * double_lanes);
        for (; at + double_lanes <= columns; at += double_lanes) totals[0] += widened(from + at);
        const Doubles all = (totals[0] + totals[1]) + (totals[2] + totals[3]);
        double total = all[0] + all[1];
        if constexpr (double_lanes == 4) total += all[double_lanes - 2] + all[double_lanes - 1];
        for (; at < columns; ++at) total += from[at];
        *to = static_cast<float>(total);
    }
}

// Neighbouring rows lie side by side, so many are summed at once, and memory is read in order.
inline void sum_interleaved_rows(const Plane &plane, const float *from, float *to) {
    constexpr Size most_rows = 512;
    double totals[most_rows];
    for (Size first = 0; first < plane.rows; first += most_rows) {
        const Size rows = lesser(most_rows, plane.rows - first);
        for (Size row = 0; row < rows; ++row) totals[row] = 0;
        for (Size column = 0; column < plane.columns; ++column) {
            const float *line = from + first + column * plane.from_column_stride;
            Size row = 0;
            for (; row + double_lanes <= rows; row += double_lanes)
                store(totals + row, load<Doubles>(totals + row) + widened(line + row));
            for (; row < rows; ++row) totals[row] += line[row];
        }
        for (Size row = 0; row < rows; ++row)
            to[(first + row) * plane.to_row_stride] = static_cast<float>(totals[row]);
    }
}

inline PlaneCopier *summer_for(const Plane &plane) {
    return plane.from_column_stride == 1 ? sum_dense_rows
           : plane.from_row_stride == 1  ? sum_interleaved_rows
                                         : nullptr;
}

} // namespace
} // namespace rnnc::cpu::portable
// NOLINTEND(*-avoid-c-arrays)
