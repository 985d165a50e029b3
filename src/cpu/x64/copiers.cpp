// What is left over at the end of a row or a column is a whole vector again, which overlaps the one
// before.
#include "cpu/x64/copiers.hpp"

#include "base/transpose.hpp"

#include <cstring>
#include <immintrin.h>

namespace rnnc::cpu::x64 {
namespace {

constexpr int64_t vector_floats = 8;
// From here on the C library's copy is as fast, and it knows when to bypass the caches.
constexpr int64_t long_row = 1024;

using Eight = float __attribute__((vector_size(32)));
using Two = float __attribute__((vector_size(8)));
using One = float __attribute__((vector_size(4)));

// For rows of at least one Piece. A source whose columns all lie in one place fills them.
template <class Piece, bool fills>
[[gnu::target("avx2")]] void copy_in_pieces(const Plane &plane, const float *from, float *to) {
    constexpr int64_t size = sizeof(Piece) / sizeof(float);
    const auto [rows, columns, from_row, from_column, to_row] = plane;
    const int64_t last = columns - size;
    for (int64_t row = 0; row < rows; ++row, from += from_row, to += to_row) {
        Piece piece{};
        for (int64_t lane = 0; fills && lane < size; ++lane) piece[lane] = *from;
        for (int64_t at = 0; at < last; at += size) {
            if (!fills) std::memcpy(&piece, from + at, sizeof piece);
            std::memcpy(to + at, &piece, sizeof piece);
        }
        if (!fills) std::memcpy(&piece, from + last, sizeof piece);
        std::memcpy(to + last, &piece, sizeof piece);
    }
}

template <bool fills>
PlaneCopier *copier_of_rows(int64_t columns) {
    return columns >= vector_floats ? copy_in_pieces<Eight, fills>
           : columns >= 4           ? copy_in_pieces<Four, fills>
           : columns >= 2           ? copy_in_pieces<Two, fills>
                                    : copy_in_pieces<One, fills>;
}

void copy_long_rows(const Plane &plane, const float *from, float *to) {
    for (int64_t row = 0; row < plane.rows; ++row)
        std::memcpy(to + row * plane.to_row_stride, from + row * plane.from_row_stride,
                    plane.columns * sizeof(float));
}

// Four rows of the target by eight columns. The loads put the halves of the vectors in place, so
// that no shuffle has to cross between them.
[[gnu::target("avx2")]] inline void transpose_tile(const float *from, int64_t from_column,
                                                   float *to, int64_t to_row) {
    const float *upper = from + 4 * from_column;
    const __m256 a = _mm256_loadu2_m128(upper, from);
    const __m256 b = _mm256_loadu2_m128(upper + from_column, from + from_column);
    const __m256 c = _mm256_loadu2_m128(upper + 2 * from_column, from + 2 * from_column);
    const __m256 d = _mm256_loadu2_m128(upper + 3 * from_column, from + 3 * from_column);
    const __m256 low_ab = _mm256_unpacklo_ps(a, b);
    const __m256 high_ab = _mm256_unpackhi_ps(a, b);
    const __m256 low_cd = _mm256_unpacklo_ps(c, d);
    const __m256 high_cd = _mm256_unpackhi_ps(c, d);
    _mm256_storeu_ps(to, _mm256_shuffle_ps(low_ab, low_cd, 0x44));
    _mm256_storeu_ps(to + to_row, _mm256_shuffle_ps(low_ab, low_cd, 0xEE));
    _mm256_storeu_ps(to + 2 * to_row, _mm256_shuffle_ps(high_ab, high_cd, 0x44));
    _mm256_storeu_ps(to + 3 * to_row, _mm256_shuffle_ps(high_ab, high_cd, 0xEE));
}

// In squares that use up whole cache lines on both sides, since long strides fill few of a cache's
// sets.
[[gnu::target("avx2")]] void transpose_plane(const Plane &plane, const float *from, float *to) {
    constexpr int64_t side = 16;
    const auto [rows, columns, from_row, from_column, to_row] = plane;
    for (int64_t top = 0; top < rows; top += side) {
        for (int64_t left = 0; left < columns; left += side) {
            for (int64_t down = top; down < std::min(top + side, rows); down += 4) {
                const int64_t row = std::min(down, rows - 4);
                for (int64_t along = left; along < std::min(left + side, columns);
                     along += vector_floats) {
                    const int64_t column = std::min(along, columns - vector_floats);
                    transpose_tile(from + column * from_column + row, from_column,
                                   to + row * to_row + column, to_row);
                }
            }
        }
    }
}

} // namespace

PlaneCopier *copier_with_avx2(const Plane &plane) {
    if (plane.from_column_stride == 0) return copier_of_rows<true>(plane.columns);
    if (plane.from_column_stride == 1)
        return plane.columns >= long_row ? copy_long_rows : copier_of_rows<false>(plane.columns);
    const bool turns =
        plane.from_row_stride == 1 && plane.rows >= 4 && plane.columns >= vector_floats;
    return turns ? transpose_plane : nullptr;
}

} // namespace rnnc::cpu::x64
