// One multiply in each format of cpu/product_format.hpp: how a column's weights and a word of the
// source are loaded, and how their product joins a sum.
#pragma once

#include "cpu/portable/vector/lanes.hpp"

namespace rnnc::cpu::portable {
namespace { // NOLINT(*-namespaces, *-anonymous-namespace-in-header)

struct FloatMultiplier {
    using Sum = Lanes;

    RNN_INLINE static Lanes source(const float *word) { return in_lanes(*word); }
    RNN_INLINE static Sum add(Sum sum, Lanes source, Lanes weights) {
        return times_plus(source, weights, sum);
    }
};

struct F32 : FloatMultiplier {
    RNN_INLINE static Lanes weights(const float *at, Size /*k*/) { return load(at); }
#if defined(__ARM_NEON)
    template <int lane>
    RNN_INLINE static void add_lane(Sum &sum, Lanes words, Lanes weights) {
        sum = vfmaq_laneq_f32(sum, weights, words, lane);
    }
#endif
};

struct F16 : FloatMultiplier {
    RNN_INLINE static Lanes weights(const float *at, Size /*k*/) {
#if defined(__AVX2__)
        return _mm256_cvtph_ps(load<__m128i>(at));
#elif defined(__ARM_NEON)
        return vcvt_f32_f16(load<float16x4_t>(at));
#else
        // As widen_f16().
        using Halves = uint16_t __attribute__((vector_size(2 * lanes)));
        const auto bits = __builtin_convertvector(load<Halves>(at), Bits);
        const auto magnitude = as<Integers>(bits & 0x7FFF);
        const Integers normal = (magnitude << 13) + ((127 - 15) << 23);
        const auto subnormal = as<Integers>(__builtin_convertvector(magnitude, Lanes) * 0x1p-24F);
        const Integers widened =
            (magnitude < 0x400 ? subnormal : normal) | ((magnitude >= 0x7C00) & 0x7F80'0000);
        return as_float(as<Bits>(widened) | (bits & 0x8000) << 16);
#endif
    }
};

// Each lane has two k's side by side, so an odd k's lie where the last one's did.
struct Bf16 : FloatMultiplier {
    RNN_INLINE static Lanes weights(const float *at, Size k) {
        const auto is_odd = static_cast<uint32_t>(k & 1);
        return as_float(load<Bits>(at - Size{lanes / 2} * is_odd) << (16 - 16 * is_odd) &
                        0xFFFF'0000);
    }
};

struct IntegerMultiplier {
    using Sum = Integers;

    RNN_INLINE static Integers source(const float *word) {
        return load<int32_t>(word) - Integers{};
    }
};

struct S16 : IntegerMultiplier {
    static constexpr Size depth_per_word = 2;

    RNN_INLINE static Integers weights(const float *at, Size /*k*/) { return load<Integers>(at); }
    RNN_INLINE static Sum add(Sum sum, Integers source, Integers weights) {
#if defined(__AVX2__)
        return sum + as<Sum>(_mm256_madd_epi16(as<__m256i>(source), as<__m256i>(weights)));
#elif defined(__SSE2__)
        return sum + as<Sum>(_mm_madd_epi16(as<__m128i>(source), as<__m128i>(weights)));
#elif defined(__ARM_NEON)
        const auto left = as<int16x8_t>(source);
        const auto right = as<int16x8_t>(weights);
        return sum + vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)),
                                vmull_high_s16(left, right));
#else
        return sum + as<Sum>(wasm_i32x4_dot_i16x8(as<v128_t>(source), as<v128_t>(weights)));
#endif
    }
};

struct S8 : S16 {
    RNN_INLINE static Integers weights(const float *at, Size /*k*/) {
#if defined(__AVX2__)
        return as<Integers>(_mm256_cvtepi8_epi16(load<__m128i>(at)));
#elif defined(__SSE2__)
        const __m128i codes = _mm_cvtsi64_si128(load<int64_t>(at));
        return as<Integers>(_mm_srai_epi16(_mm_unpacklo_epi8(codes, codes), 8));
#elif defined(__ARM_NEON)
        return as<Integers>(vmovl_s8(load<int8x8_t>(at)));
#else
        return as<Integers>(wasm_i16x8_load8x8(at));
#endif
    }
};

#if defined(__ARM_FEATURE_DOTPROD)
struct S8ByS8 : IntegerMultiplier {
    static constexpr Size depth_per_word = 4;

    RNN_INLINE static Integers weights(const float *at, Size /*k*/) { return load<Integers>(at); }
    RNN_INLINE static Sum add(Sum sum, Integers source, Integers weights) {
        return vdotq_s32(sum, as<int8x16_t>(weights), as<int8x16_t>(source));
    }
    template <int lane>
    RNN_INLINE static void add_lane(Sum &sum, Integers words, Integers weights) {
        sum = vdotq_laneq_s32(sum, as<int8x16_t>(weights), as<int8x16_t>(words), lane);
    }
};
#endif

} // namespace
} // namespace rnnc::cpu::portable
