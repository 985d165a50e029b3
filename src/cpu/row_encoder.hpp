// Encodes one row of a product's source, as product_format.hpp lays it out. It is all inline, so
// that each instruction set can compile a copy of its own. They give the same bits.
#pragma once

#include "base/number_formats.hpp"
#include "cpu/product_format.hpp"

#include <cfloat>
#include <cmath>
#include <cstring>

namespace rnnc::cpu {

// Keeps a scale and its reciprocal finite. An infinity or a NaN counts as the largest float.
[[gnu::always_inline]] inline float scalable(float magnitude) {
    return std::max(1e-30F, std::min(FLT_MAX, magnitude));
}

// No sum of the products of two vectors exceeds the product of their lengths. So int16 codes cannot
// overflow a block while each side's length is under sqrt(2^31), and may use all their bits for
// that.
[[gnu::always_inline]] inline float int16_scale(std::span<const float> block, float largest) {
    constexpr float longest = 46300;
    constexpr float root_of_block = 16;
    if (largest == FLT_MAX) return longest / root_of_block / largest;
    // The length is measured in coarser codes, whose squares a block can sum as integers.
    constexpr float coarse = 2047;
    const float to_coarse = coarse / largest;
    int32_t squares = 0;
    for (const float value : block) {
        const auto code = static_cast<int16_t>(value * to_coarse);
        squares += code * code;
    }
    const float length = std::sqrt(static_cast<float>(squares)) + root_of_block;
    return to_coarse * std::min(longest / length, INT16_MAX / coarse);
}

// Returns the end of what it wrote.
template <class Code>
[[gnu::always_inline]] inline float *encode_block(const ProductFormat &format,
                                                  std::span<const float> block, float *words) {
    Coding coding = format.data.value_or(Coding{});
    float most = coding.most_code();
    float least = coding.least_code();
    bool has_nan = false;
    if (!format.data) {
        const float magnitude = largest_magnitude(block);
        has_nan = std::isnan(magnitude);
        const float largest = scalable(magnitude);
        coding.scale =
            format.weights == ElementType::s16 ? int16_scale(block, largest) : INT8_MAX / largest;
        most = largest * coding.scale;
        least = -most;
    }

    const int64_t size = format.multiplies(std::ssize(block));
    std::memset(words + size, 0, sizeof *words); // the codes may not fill their last word
    auto *__restrict codes = reinterpret_cast<Code *>(words + 1);
    const int32_t offset = format.data_offset();
    for (size_t at = 0; at < block.size(); ++at)
        codes[at] = static_cast<Code>(
            round_within(block[at] * coding.scale + coding.shift, least, most) - offset);

    int32_t start = 0;
    if (format.weights == ElementType::u8)
        for (size_t at = 0; at < block.size(); ++at)
            start -= ProductFormat::unsigned_offset * codes[at];
    std::memcpy(words, &start, sizeof start);
    words[size + 1] = has_nan ? NAN : 1 / coding.scale;
    return words + size + ProductFormat::words_around_block;
}

[[gnu::always_inline]] inline void encode_row(const ProductFormat &format,
                                              std::span<const float> row, float *words) {
    if (format.source == ElementType::bf16) {
        std::memset(words + format.multiplies(std::ssize(row)) - 1, 0, sizeof *words);
        auto *__restrict halves = reinterpret_cast<uint16_t *>(words);
        for (size_t at = 0; at < row.size(); ++at) halves[at] = narrow_to_bf16(row[at]);
        return;
    }
    for (int64_t first = 0; first < std::ssize(row); first += format.block_depth()) {
        const std::span block = format.block_of(row, first);
        words = format.source == ElementType::s8 ? encode_block<int8_t>(format, block, words)
                                                 : encode_block<int16_t>(format, block, words);
    }
}

} // namespace rnnc::cpu
