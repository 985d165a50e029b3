// Copies of planes. What is left over at the end of a row or a column is a whole vector again,
// which overlaps the one before.
#pragma once

#include "cpu/portable/vector/lanes.hpp"

namespace rnnc::cpu::portable {
namespace { // NOLINT(*-namespaces, *-anonymous-namespace-in-header)

// From here on the C library's copy is as fast, and it knows when to bypass the caches.
constexpr int64_t long_row = 1024;

using Four = float __attribute__((vector_size(16)));
using Two = float __attribute__((vector_size(8)));
using One = float __attribute__((vector_size(4)));

// For rows of at least one Piece. A source whose columns all lie in one place fills them.
template <class Piece, bool fills>
void copy_in_pieces(const Plane &plane, const float *from, float *to) {
    constexpr Size size = sizeof(Piece) / sizeof(float);
    const Size from_row = plane.from_row_stride, to_row = plane.to_row_stride;
    const Size last = plane.columns - size;
    for (Size rows = plane.rows; rows > 0; --rows, from += from_row, to += to_row) {
        Piece piece{};
        for (Size lane = 0; fills && lane < size; ++lane) piece[lane] = *from;
        for (Size at = 0; at < last; at += size)
            store(to + at, fills ? piece : load<Piece>(from + at));
        store(to + last, fills ? piece : load<Piece>(from + last));
    }
}

template <bool fills>
PlaneCopier *copier_of_rows(int64_t columns) {
    return columns >= lanes ? copy_in_pieces<Lanes, fills>
           : columns >= 4   ? copy_in_pieces<Four, fills>
           : columns >= 2   ? copy_in_pieces<Two, fills>
                            : copy_in_pieces<One, fills>;
}

inline void copy_long_rows(const Plane &plane, const float *from, float *to) {
    for (int64_t row = 0; row < plane.rows; ++row)
        __builtin_memcpy(to + row * plane.to_row_stride, from + row * plane.from_row_stride,
                         plane.columns * sizeof(float));
}

// Within each four lanes, these of the left's and then the right's.
template <int a, int b, int c, int d>
RNN_INLINE Lanes shuffled(Lanes left, Lanes right) {
#if defined(__AVX2__)
    constexpr int p = a + (a & 4), q = b + (b & 4), r = c + (c & 4), s = d + (d & 4);
    return __builtin_shufflevector(left, right, p, q, r, s, p + 4, q + 4, r + 4, s + 4);
#else
    return __builtin_shufflevector(left, right, a, b, c, d);
#endif
}

// Four rows of the target by a vector of columns. The loads put the halves of a wide vector in
// place, so that no shuffle has to cross between them.
RNN_INLINE void transpose_tile(const float *from, Size from_column, float *to, Size to_row) {
    const auto column = [&](Size at) -> Lanes {
#if defined(__AVX2__)
        return _mm256_loadu2_m128(from + (at + 4) * from_column, from + at * from_column);
#else
        return load(from + at * from_column);
#endif
    };
    const Lanes a = column(0), b = column(1), c = column(2), d = column(3);
    const Lanes low_ab = shuffled<0, 4, 1, 5>(a, b), high_ab = shuffled<2, 6, 3, 7>(a, b);
    const Lanes low_cd = shuffled<0, 4, 1, 5>(c, d), high_cd = shuffled<2, 6, 3, 7>(c, d);
    store(to, shuffled<0, 1, 4, 5>(low_ab, low_cd));
    store(to + to_row, shuffled<2, 3, 6, 7>(low_ab, low_cd));
    store(to + 2 * to_row, shuffled<0, 1, 4, 5>(high_ab, high_cd));
    store(to + 3 * to_row, shuffled<2, 3, 6, 7>(high_ab, high_cd));
}

// In squares that use up whole cache lines on both sides, since long strides fill few of a cache's
// sets.
inline void transpose_plane(const Plane &plane, const float *from, float *to) {
    constexpr Size side = 16;
    const Size rows = plane.rows, columns = plane.columns;
    const Size from_column = plane.from_column_stride, to_row = plane.to_row_stride;
    for (Size top = 0; top < rows; top += side) {
        for (Size left = 0; left < columns; left += side) {
            for (Size down = top; down < lesser(top + side, rows); down += 4) {
                const Size row = lesser(down, rows - 4);
                for (Size along = left; along < lesser(left + side, columns); along += lanes) {
                    const Size column = lesser(along, columns - lanes);
                    transpose_tile(from + column * from_column + row, from_column,
                                   to + row * to_row + column, to_row);
                }
            }
        }
    }
}

inline PlaneCopier *copier_for(const Plane &plane) {
    if (plane.from_column_stride == 0) return copier_of_rows<true>(plane.columns);
    if (plane.from_column_stride == 1)
        return plane.columns >= long_row ? copy_long_rows : copier_of_rows<false>(plane.columns);
    const bool turns = plane.from_row_stride == 1 && plane.rows >= 4 && plane.columns >= lanes;
    return turns ? transpose_plane : nullptr;
}

} // namespace
} // namespace rnnc::cpu::portable
