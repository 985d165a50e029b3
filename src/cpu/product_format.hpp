// The types in which a product is taken. Whatever they are, one multiply instruction takes a word
// of 32 bits from a row of the source, and gives each lane as many weights as the word has numbers.
//
// A source that is not read as f32 is first encoded, row by row (row_encoder.hpp). Integer sums go
// through it in blocks too short to overflow, and join the f32 sum after each:
//
//   a block of a row:  [where its sums start] [words of codes] [what a code of 1 stands for]
#pragma once

#include "base/coding.hpp"
#include "os/memory.hpp"

#include <optional>

namespace rnnc::cpu {

struct ProductFormat {
    // The dot product of s8 sources wants its other side unsigned, so u8 weights are codes plus
    // this.
    static constexpr int32_t unsigned_offset = 128;
    static constexpr int64_t words_around_block = 2;

    ElementType weights = ElementType::f32;
    ElementType source = ElementType::f32;
    // Static int8's, or that of a graph's codes. Otherwise each block of a row gets the scale that
    // suits it.
    std::optional<Coding> data{};
    // A matrix unit takes a cache line of words at once. A row's codes then start on a line, and
    // zeros fill their last one, which meet whatever follows the end of a column.
    bool for_matrix_unit = false;

    bool encodes_source() const { return source != ElementType::f32; }
    bool sums_integers() const { return is_integer(source); }

    int64_t depth_per_multiply() const { return float_bytes / size_of(source); }
    int64_t multiplies(int64_t depth) const {
        return divide_up(depth * size_of(source), float_bytes);
    }
    int64_t padded_words(int64_t depth) const {
        return for_matrix_unit ? in_whole_lines(multiplies(depth)) : multiplies(depth);
    }
    // How many of its k's a lane has side by side. Two bf16's widen by a shift and by a mask.
    int64_t depth_per_lane() const {
        return weights == ElementType::bf16 ? 2 : depth_per_multiply();
    }
    int64_t block_depth() const { return weights == ElementType::s16 ? 256 : 32768; }
    std::span<const float> block_of(std::span<const float> row, int64_t first) const {
        return row.subspan(first, std::min(block_depth(), std::ssize(row) - first));
    }

    // In words, with room for an encoder to end on a whole vector of zeros.
    int64_t encoded_size(int64_t depth) const {
        return padded_words(round_up(depth, cache_line_floats)) +
               (sums_integers() ? divide_up(depth, block_depth()) * words_around_block : 0);
    }
    int64_t words_before_codes() const { return sums_integers() ? 1 : 0; }
    // Sources hold signed codes. This is taken from those of static u8 data.
    int32_t data_offset() const {
        return data && data->type == ElementType::u8 ? unsigned_offset : 0;
    }

    bool operator==(const ProductFormat &) const = default;
};

} // namespace rnnc::cpu
