// Encodes the rows of a product's source, as product_format.hpp lays it out. Each instruction set
// compiles a copy of its own, and may bring its own loops. They all give the same bits.
#pragma once

#include "base/number_formats.hpp"
#include "cpu/kernel.hpp"

#include <cfloat>
#include <cmath>
#include <cstring>

namespace rnnc::cpu {

// code = round(scale x + shift), held between the bounds, less the offset
struct Rounding {
    float scale;
    float shift;
    float least;
    float most;
    int32_t offset;
};

struct PlainLoops {
    static float largest(std::span<const float> block) { return largest_magnitude(block); }

    static int32_t truncated_squares(std::span<const float> block, float scale) {
        int32_t squares = 0;
        for (const float value : block) {
            const auto code = static_cast<int16_t>(value * scale);
            squares += code * code;
        }
        return squares;
    }

    // Returns their sum, which only 8-bit codes need.
    template <class Code>
    static int32_t store_codes(std::span<const float> block, Rounding rounding,
                               Code *__restrict codes) {
        const auto [scale, shift, least, most, offset] = rounding;
        int32_t sum = 0;
        for (size_t at = 0; at < block.size(); ++at) {
            const int32_t code = round_within(block[at] * scale + shift, least, most) - offset;
            codes[at] = static_cast<Code>(code);
            sum += code;
        }
        return sum;
    }

    static void store_bf16(std::span<const float> row, uint16_t *halves) {
        std::ranges::transform(row, halves, narrow_to_bf16);
    }
};

// Keeps a scale and its reciprocal finite. An infinity or a NaN counts as the largest float.
inline float scalable(float magnitude) { return std::max(1e-30F, std::min(FLT_MAX, magnitude)); }

// No sum of the products of two vectors exceeds the product of their lengths. So int16 codes cannot
// overflow a block while each side's length is under sqrt(2^31), and may use all their bits for
// that.
template <class Loops = PlainLoops>
float int16_scale(std::span<const float> block, float largest) {
    constexpr float longest = 46300;
    constexpr float root_of_block = 16;
    if (largest == FLT_MAX) return longest / root_of_block / largest;
    // The length is measured in coarser codes, whose squares a block can sum as integers.
    constexpr float coarse = 2047;
    const float to_coarse = coarse / largest;
    const int32_t squares = Loops::truncated_squares(block, to_coarse);
    const float length = std::sqrt(static_cast<float>(squares)) + root_of_block;
    return to_coarse * std::min(longest / length, INT16_MAX / coarse);
}

// Each step waits long on the one before, so a few rows take them side by side.
inline constexpr int64_t rows_encoded_together = 8;

// The codes may not fill their last word, or a matrix unit's last line.
inline void clear_end_of_codes(const ProductFormat &format, float *end) {
    if (format.for_matrix_unit)
        std::memset(end - cache_line_floats, 0, cache_line_bytes);
    else
        std::memset(end - 1, 0, sizeof *end);
}

template <class Loops, class Code>
void encode_block(const ProductFormat &format, const RowsToEncode &rows) {
    std::array<float, rows_encoded_together> magnitudes; // NOLINT(*-member-init): this is hot
    std::array<float, rows_encoded_together> scales;     // NOLINT(*-member-init)
    const std::optional<Coding> &data = format.data;
    // No code stands for NaN, so a row that holds one gets it as its scale, even in static int8.
    for (int64_t row = 0; row < rows.count; ++row)
        magnitudes[row] = Loops::largest(rows.values_of(row));
    for (int64_t row = 0; !data && row < rows.count; ++row)
        scales[row] = format.weights == ElementType::s16
                          ? int16_scale<Loops>(rows.values_of(row), scalable(magnitudes[row]))
                          : INT8_MAX / scalable(magnitudes[row]);

    const int64_t size = format.padded_words(rows.depth);
    for (int64_t row = 0; row < rows.count; ++row) {
        const float most = data ? data->most_code() : scalable(magnitudes[row]) * scales[row];
        const Rounding rounding = data ? Rounding{data->scale, data->shift, data->least_code(),
                                                  most, format.data_offset()}
                                       : Rounding{scales[row], 0, -most, most, 0};
        float *words = rows.words_of(row);
        clear_end_of_codes(format, words + 1 + size);
        const int32_t sum =
            Loops::store_codes(rows.values_of(row), rounding, reinterpret_cast<Code *>(words + 1));
        const int32_t start = sizeof(Code) == 1 ? -ProductFormat::unsigned_offset * sum : 0;
        std::memcpy(words, &start, sizeof start);
        words[size + 1] = std::isnan(magnitudes[row]) ? NAN : 1 / rounding.scale;
    }
}

template <class Loops = PlainLoops>
void encode_rows(const ProductFormat &format, const RowsToEncode &all) {
    if (format.source == ElementType::bf16) {
        const int64_t size = format.padded_words(all.depth);
        for (int64_t row = 0; row < all.count; ++row) {
            clear_end_of_codes(format, all.words_of(row) + size);
            Loops::store_bf16(all.values_of(row), reinterpret_cast<uint16_t *>(all.words_of(row)));
        }
        return;
    }
    const int64_t block_depth = format.block_depth();
    const int64_t block_words = format.multiplies(block_depth) + ProductFormat::words_around_block;
    for (int64_t row = 0; row < all.count; row += rows_encoded_together) {
        RowsToEncode some = all;
        some.count = std::min(rows_encoded_together, all.count - row);
        some.words = all.words_of(row);
        for (int64_t first = 0; first < all.depth;
             first += block_depth, some.words += block_words) {
            some.values = &all.values_of(row)[first];
            some.depth = std::min(block_depth, all.depth - first);
            if (format.source == ElementType::s8)
                encode_block<Loops, int8_t>(format, some);
            else
                encode_block<Loops, int16_t>(format, some);
        }
    }
}

} // namespace rnnc::cpu
