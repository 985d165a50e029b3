// Copies of small matrices of floats, whose rows lie a stride apart.
#pragma once

#include <cstdint>
#include <cstring>

namespace rnnc {

using Four = float __attribute__((vector_size(16)));

inline constexpr int64_t longest_short_row = 32;

// The rows are so short that a call of memmove for each would take most of the time.
inline void copy_rows(const float *__restrict from, int64_t from_stride, int64_t rows,
                      int64_t columns, float *__restrict to, int64_t to_stride) {
    const int64_t whole_columns = columns / 4 * 4;
    for (int64_t column = 0; column < whole_columns; column += 4)
        for (int64_t row = 0; row < rows; ++row)
            std::memcpy(to + row * to_stride + column, from + row * from_stride + column,
                        sizeof(Four));
    for (int64_t column = whole_columns; column < columns; ++column)
        for (int64_t row = 0; row < rows; ++row)
            to[row * to_stride + column] = from[row * from_stride + column];
}

// Four rows at a time, which the compiler turns into shuffles and whole stores.
inline void transpose(const float *__restrict from, int64_t from_stride, int64_t rows,
                      int64_t columns, float *__restrict to, int64_t to_stride) {
    const int64_t whole_rows = rows / 4 * 4;
    const int64_t whole_columns = columns / 4 * 4;
    for (int64_t column = 0; column < whole_columns; column += 4) {
        for (int64_t row = 0; row < whole_rows; row += 4) {
            const auto load = [&](int at) {
                Four loaded;
                std::memcpy(&loaded, from + (row + at) * from_stride + column, sizeof loaded);
                return loaded;
            };
            const Four a = load(0), b = load(1), c = load(2), d = load(3);
            for (int at = 0; at < 4; ++at) {
                const Four turned{a[at], b[at], c[at], d[at]};
                std::memcpy(to + (column + at) * to_stride + row, &turned, sizeof turned);
            }
        }
    }
    for (int64_t row = 0; row < rows; ++row)
        for (int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column)
            to[column * to_stride + row] = from[row * from_stride + column];
}

} // namespace rnnc
