#include "cpu/x64/encoders.hpp"

#include "base/number_formats.hpp"
#include "cpu/row_encoder.hpp"

#include <cstring>

// GCC 12 objects to its own _mm512_undefined_ps.
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>

namespace rnnc::cpu::x64 {
namespace {

// A compiler ends its loops number by number, which on a short row costs more than the product.
struct MaskedLoops {
    static constexpr size_t lanes = 16;

    static __mmask16 mask_from(size_t at, std::span<const float> row) {
        return (1U << std::min(row.size() - at, lanes)) - 1;
    }
    // The masked form also keeps a compiler from fusing it, which would round otherwise.
    [[gnu::target("avx512f")]] static __m512 scaled(std::span<const float> row, size_t at,
                                                    float scale) {
        const __mmask16 mask = mask_from(at, row);
        return _mm512_maskz_mul_ps(mask, _mm512_maskz_loadu_ps(mask, &row[at]),
                                   _mm512_set1_ps(scale));
    }

    [[gnu::target("avx512f")]] static float largest(std::span<const float> block) {
        __m512i most = _mm512_setzero_si512();
        for (size_t at = 0; at < block.size(); at += lanes) {
            const __m512 values = _mm512_maskz_loadu_ps(mask_from(at, block), &block[at]);
            most = _mm512_max_epi32(most, _mm512_castps_si512(_mm512_abs_ps(values)));
        }
        return std::bit_cast<float>(_mm512_reduce_max_epi32(most));
    }

    [[gnu::target("avx512f")]] static int32_t truncated_squares(std::span<const float> block,
                                                                float scale) {
        __m512i squares = _mm512_setzero_si512();
        for (size_t at = 0; at < block.size(); at += lanes) {
            const __m512i codes = _mm512_cvttps_epi32(scaled(block, at, scale));
            squares = _mm512_add_epi32(squares, _mm512_mullo_epi32(codes, codes));
        }
        return _mm512_reduce_add_epi32(squares);
    }

    template <class Code>
    [[gnu::target("avx512f")]] static int32_t store_codes(std::span<const float> block,
                                                          Rounding rounding, Code *to) {
        __m512i sums = _mm512_setzero_si512(); // NOLINT(misc-const-correctness): s8 changes it
        for (size_t at = 0; at < block.size(); at += lanes) {
            const __mmask16 mask = mask_from(at, block);
            __m512 values = scaled(block, at, rounding.scale) + rounding.shift;
            values = _mm512_max_ps(values, _mm512_set1_ps(rounding.least));
            values = _mm512_min_ps(values, _mm512_set1_ps(rounding.most));
            const __m512i codes = _mm512_maskz_sub_epi32(mask, _mm512_cvtps_epi32(values),
                                                         _mm512_set1_epi32(rounding.offset));
            if constexpr (sizeof(Code) == 1) {
                sums = _mm512_add_epi32(sums, codes);
                _mm_storeu_si128(reinterpret_cast<__m128i *>(to + at), _mm512_cvtepi32_epi8(codes));
            } else {
                _mm256_storeu_si256(reinterpret_cast<__m256i *>(to + at),
                                    _mm512_cvtepi32_epi16(codes));
            }
        }
        return sizeof(Code) == 1 ? _mm512_reduce_add_epi32(sums) : 0;
    }

    // Only a CPU with this instruction has a bf16 source.
    [[gnu::target("avx512f,avx512bf16")]] static void store_bf16(std::span<const float> row,
                                                                 uint16_t *halves) {
        for (size_t at = 0; at < row.size(); at += lanes) {
            const __m256bh narrow =
                _mm512_cvtneps_pbh(_mm512_maskz_loadu_ps(mask_from(at, row), &row[at]));
            std::memcpy(halves + at, &narrow, sizeof narrow);
        }
    }
};

} // namespace

// Without FMA, which would round otherwise than Coding does.
[[gnu::target("avx2"), gnu::flatten]] void encode_rows_with_avx2(const ProductFormat &format,
                                                                 const RowsToEncode &rows) {
    encode_rows(format, rows);
}

[[gnu::target("avx512f,bmi2"), gnu::flatten]] void
encode_rows_with_avx512(const ProductFormat &format, const RowsToEncode &rows) {
    encode_rows<MaskedLoops>(format, rows);
}

// Only the types that train are worth it: their weights are encoded again after every step.
[[gnu::target("avx2,f16c"), gnu::flatten]] void
encode_weights_with_avx2(const Coding &coding, std::span<const float> weights, void *elements) {
    auto *halves = static_cast<uint16_t *>(elements);
    if (coding.type == ElementType::f16) {
        for (size_t at = 0; at < weights.size(); at += 8) {
            const __m128i narrow =
                _mm256_cvtps_ph(_mm256_loadu_ps(&weights[at]), _MM_FROUND_TO_NEAREST_INT);
            std::memcpy(halves + at, &narrow, sizeof narrow);
        }
    } else if (coding.type == ElementType::bf16) {
        for (const float weight : weights) *halves++ = narrow_to_bf16(weight);
    } else {
        coding.encode(weights, elements);
    }
}

} // namespace rnnc::cpu::x64
