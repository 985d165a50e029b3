// The vector of the instruction set that the including file is compiled for. Arithmetic is the
// compiler's own; only what it cannot express, or would not find, is written for each set.
#pragma once

#include "cpu/portable/routines.hpp"

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#elif defined(__wasm_simd128__)
#include <wasm_simd128.h>
#else
#error "the static kernels need SSE2, NEON or WebAssembly's SIMD"
#endif

#define RNN_INLINE [[gnu::always_inline]] inline
// An array stays in registers only if every loop over it is unrolled.
// NOLINTBEGIN(bugprone-macro-parentheses): the first is a name
#define RNN_UNROLL(index, count)                                                                   \
    _Pragma("GCC unroll 16") for (int index = 0; index < (count); ++index)
// NOLINTEND(bugprone-macro-parentheses)

namespace rnnc::cpu::portable {
namespace { // NOLINT(*-namespaces, *-anonymous-namespace-in-header): each set has its own copy

#if defined(__AVX2__)
constexpr int lanes = 8;
#else
constexpr int lanes = 4;
#endif

constexpr Size vector_bytes = lanes * sizeof(float);

using Lanes = float __attribute__((vector_size(vector_bytes)));
using Integers = int32_t __attribute__((vector_size(vector_bytes)));
using Bits = uint32_t __attribute__((vector_size(vector_bytes)));

template <class To, class From>
RNN_INLINE To as(From from) {
    return __builtin_bit_cast(To, from);
}

template <class Vector = Lanes>
RNN_INLINE Vector load(const void *from) {
    Vector vector;
    __builtin_memcpy(&vector, from, sizeof vector);
    return vector;
}

template <class Vector>
RNN_INLINE void store(void *to, Vector vector) {
    __builtin_memcpy(to, &vector, sizeof vector);
}

// GCC finds more forms of address for this than for a copy.
RNN_INLINE void store(void *to, Lanes vector) {
    struct [[gnu::packed, gnu::may_alias]] Unaligned {
        Lanes vector;
    };
    static_cast<Unaligned *>(to)->vector = vector;
}

// Hides how an address was found, so that GCC uses it as it is, and does not find its neighbours
// anew.
template <class Element>
RNN_INLINE Element *in_register(Element *address) {
    asm("" : "+r"(address));
    return address;
}

RNN_INLINE constexpr Size lesser(Size left, Size right) { return left < right ? left : right; }

RNN_INLINE std::byte *address_of(const Operand &operand, const Block &block) {
    // NOLINTNEXTLINE(misc-const-correctness): on NEON the assembly may change them
    Size buffer = operand.buffer, offset = operand.offset;
#if defined(__ARM_NEON)
    asm("" : "+r"(buffer), "+r"(offset)); // one instruction then loads both
#endif
    return block.buffers[buffer] + offset;
}

// For what has no number for each unit.
RNN_INLINE const float *at_unit_zero(const std::byte *address, const Block &block) {
    return reinterpret_cast<const float *>(address) - block.first_unit;
}

// Subtracting zero keeps the sign of a zero, and so costs no instruction.
RNN_INLINE Lanes in_lanes(float number) { return number - Lanes{}; }
RNN_INLINE Lanes in_lanes(Lanes vector) { return vector; }

// The rest is what expr/printer.hpp calls. A formula's constants are plain floats.

RNN_INLINE Lanes times_plus(auto left, auto right, auto addend) {
#if defined(__AVX2__)
    return _mm256_fmadd_ps(in_lanes(left), in_lanes(right), in_lanes(addend));
#elif defined(__ARM_NEON)
    return vfmaq_f32(in_lanes(addend), in_lanes(left), in_lanes(right));
#else
    return in_lanes(left) * right + addend;
#endif
}

RNN_INLINE Lanes quotient(auto dividend, Lanes divisor) { return dividend / divisor; }

#if defined(__AVX2__)
RNN_INLINE Lanes at_most(auto bound, Lanes x) { return _mm256_min_ps(in_lanes(bound), x); }
RNN_INLINE Lanes at_least(auto bound, Lanes x) { return _mm256_max_ps(in_lanes(bound), x); }
RNN_INLINE Lanes sqrt(Lanes x) { return _mm256_sqrt_ps(x); }
#elif defined(__SSE2__)
RNN_INLINE Lanes at_most(auto bound, Lanes x) { return _mm_min_ps(in_lanes(bound), x); }
RNN_INLINE Lanes at_least(auto bound, Lanes x) { return _mm_max_ps(in_lanes(bound), x); }
RNN_INLINE Lanes sqrt(Lanes x) { return _mm_sqrt_ps(x); }
#elif defined(__ARM_NEON)
// NEON's own would pass on a NaN in the bound too, so they serve only for constants.
RNN_INLINE Lanes at_most(Lanes bound, Lanes x) { return bound < x ? bound : x; }
RNN_INLINE Lanes at_least(Lanes bound, Lanes x) { return bound > x ? bound : x; }
RNN_INLINE Lanes at_most(float bound, Lanes x) { return vminq_f32(in_lanes(bound), x); }
RNN_INLINE Lanes at_least(float bound, Lanes x) { return vmaxq_f32(in_lanes(bound), x); }
RNN_INLINE Lanes sqrt(Lanes x) { return vsqrtq_f32(x); }
#else
RNN_INLINE Lanes at_most(auto bound, Lanes x) {
    return as<Lanes>(wasm_f32x4_pmin(as<v128_t>(x), as<v128_t>(in_lanes(bound))));
}
RNN_INLINE Lanes at_least(auto bound, Lanes x) {
    return as<Lanes>(wasm_f32x4_pmax(as<v128_t>(x), as<v128_t>(in_lanes(bound))));
}
RNN_INLINE Lanes sqrt(Lanes x) { return as<Lanes>(wasm_f32x4_sqrt(as<v128_t>(x))); }
#endif

RNN_INLINE float as_float(uint32_t bits) { return as<float>(bits); }
RNN_INLINE Lanes as_float(Bits bits) { return as<Lanes>(bits); }
RNN_INLINE Bits as_uint(Lanes x) { return as<Bits>(x); }

} // namespace
} // namespace rnnc::cpu::portable
