#include "cpu/x64/weight_encoder.hpp"

#include "base/number_formats.hpp"

#include <immintrin.h>

#include <cstring>

namespace rnnc::cpu::x64 {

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
