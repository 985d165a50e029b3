// The passes, in the vectors of the instruction set that the including file is compiled for. They
// call no shared inline function, of which the linker might keep the wrong set's copy.
#pragma once

#include "decode/passes.hpp"

#include <cfloat>
#include <cstdint>
#include <numbers>

namespace rnnc::decode {
namespace { // NOLINT(*-namespaces, *-anonymous-namespace-in-header): each set has its own copy

#if defined(__AVX2__)
constexpr size_t lanes = 8;
#else
constexpr size_t lanes = 4;
#endif
using Lanes = float __attribute__((vector_size(4 * lanes)));
using Integers = int32_t __attribute__((vector_size(4 * lanes)));
using Bits = uint32_t __attribute__((vector_size(4 * lanes)));

constexpr float infinity = __builtin_inff();

#define RNN_INLINE [[gnu::always_inline]] inline

template <class Vector = Lanes>
RNN_INLINE Vector load(const void *values) {
    Vector vector;
    __builtin_memcpy(&vector, values, sizeof vector);
    return vector;
}
RNN_INLINE void store(Lanes vector, float *values) {
    __builtin_memcpy(values, &vector, sizeof vector);
}
// The right one if either is NaN.
RNN_INLINE Lanes larger(Lanes left, Lanes right) { return left > right ? left : right; }

// Joins all the lanes, half with half.
template <class Vector, class Join>
RNN_INLINE auto folded(Vector x, Join join) {
#if defined(__AVX2__)
    x = join(x, __builtin_shufflevector(x, x, 4, 5, 6, 7, 0, 1, 2, 3));
    x = join(x, __builtin_shufflevector(x, x, 2, 3, 0, 1, 6, 7, 4, 5));
    return join(x, __builtin_shufflevector(x, x, 1, 0, 3, 2, 5, 4, 7, 6))[0];
#else
    x = join(x, __builtin_shufflevector(x, x, 2, 3, 0, 1));
    return join(x, __builtin_shufflevector(x, x, 1, 0, 3, 2))[0];
#endif
}
template <class Vector>
RNN_INLINE auto sum_of(Vector x) {
    return folded(x, [](Vector left, Vector right) { return left + right; });
}
RNN_INLINE bool has_any(Integers masks) {
#if defined(__AVX2__)
    return __builtin_ia32_movmskps256(__builtin_bit_cast(Lanes, masks)) != 0;
#else
    using Halves = uint64_t __attribute__((vector_size(16)));
    const auto halves = __builtin_bit_cast(Halves, masks);
    return (halves[0] | halves[1]) != 0;
#endif
}

// What is left after the whole vectors is taken as the last lanes of one more, which ends where the
// values end.
struct Tail {
    RNN_INLINE Tail(const float *all, size_t count) {
        static constexpr int32_t masks[] = {0, 0, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1, -1, -1, -1, -1};
        is_new = load<Integers>(&masks[8 - lanes + count % lanes]) != 0;
        if (count >= lanes) values = load(all + count - lanes);
        for (size_t at = 0; count < lanes && at < count; ++at) values[lanes - count + at] = all[at];
    }
    RNN_INLINE Lanes or_else(float absent) const { return is_new ? values : absent; }

    Lanes values{};
    Integers is_new;
};

// Returns the sum of the results, and writes each block's unless `sums` is null.
template <class Function>
RNN_INLINE double transform(const float *values, size_t count, float *results, float *sums,
                            Function function) {
    const Tail tail(values, count);
    const Lanes last = function(tail.values);
    double total = 0;
    for (size_t first = 0; first < count; first += block_size) {
        const size_t end = first + block_size < count ? first + block_size : count;
        Lanes sum =
            end == count && tail.is_new[lanes - 1] != 0 ? (tail.is_new ? last : 0) : Lanes{};
        for (size_t at = first; at + lanes <= end; at += lanes) {
            const Lanes result = function(load(values + at));
            store(result, results + at);
            sum += result;
        }
        const float own = sum_of(sum);
        if (sums != nullptr) *sums++ = own;
        total += own;
    }
    if (count >= lanes) store(last, results + count - lanes);
    for (size_t at = 0; count < lanes && at < count; ++at) results[at] = last[lanes - count + at];
    return total;
}

float largest(const float *values, size_t count) {
    // Two results at once, so that neither waits for the other. A maximum may drop a NaN.
    Lanes even = Tail(values, count).or_else(-infinity);
    Lanes odd = count >= lanes ? load(values + count / lanes * lanes - lanes) : even;
    // NOLINTBEGIN(*-redundant-expression)
    Integers are_nan = (even != even) | (odd != odd);
    for (size_t at = 0; at + 2 * lanes <= count; at += 2 * lanes) {
        const Lanes first = load(values + at), second = load(values + at + lanes);
        even = larger(even, first);
        odd = larger(odd, second);
        are_nan |= (first != first) | (second != second);
    }
    // NOLINTEND(*-redundant-expression)
    return has_any(are_nan) ? __builtin_nanf("") : folded(larger(even, odd), larger);
}

size_t find_at_least(const float *values, size_t count, float bar) {
    size_t at = 0;
    while (at + 2 * lanes <= count &&
           !has_any(larger(load(values + at), load(values + at + lanes)) >= bar))
        at += 2 * lanes;
    while (at < count && values[at] < bar) ++at;
    return at;
}

size_t count_at_least(const float *values, size_t count, float bar) {
    const Tail tail(values, count);
    Integers masks = tail.is_new & (tail.values >= bar);
    for (size_t at = 0; at + lanes <= count; at += lanes) masks += load(values + at) >= bar;
    return -sum_of(masks);
}

void raise(const float *values, size_t count, float *maxima) {
    size_t at = 0;
    for (; at + lanes <= count; at += lanes)
        store(larger(load(values + at), load(maxima + at)), maxima + at);
    for (; at < count; ++at) maxima[at] = values[at] > maxima[at] ? values[at] : maxima[at];
}

// For m between the square roots of 1/2 and 2, log(m) is the series of 2 atanh((m - 1) / (m + 1)).
void logarithms(const float *probabilities, size_t count, float *results) {
    transform(probabilities, count, results, nullptr, [](Lanes x) {
        constexpr auto least = __builtin_bit_cast(int32_t, 1 / std::numbers::sqrt2_v<float>);
        const auto bits = __builtin_bit_cast(Integers, larger(x, FLT_MIN - Lanes{}));
        const Integers whole = (bits - least) >> 23;
        const auto m = __builtin_bit_cast(Lanes, bits - whole * (1 << 23));
        const Lanes ratio = (m - 1) / (m + 1);
        const Lanes square = ratio * ratio;
        const Lanes series = ((square * (2.0F / 7) + 2.0F / 5) * square + 2.0F / 3) * square + 2;
        const Lanes nan_or_zero = x - x; // NOLINT(*-redundant-expression)
        return __builtin_convertvector(whole, Lanes) * std::numbers::ln2_v<float> + nan_or_zero +
               ratio * series;
    });
}

double weigh(const float *scores, size_t count, float largest, float scale, float *weights,
             float *sums) {
    const float rate = scale * std::numbers::log2e_v<float>;
    return transform(scores, count, weights, sums, [=](Lanes score) {
        // Adding this rounds to a whole number, and leaves it in the low bits as a biased exponent.
        // That of -127 makes a weight of 0.
        constexpr float offset = 0x1.8p23F + 127;
        const Lanes power = larger((score - largest) * rate, -127 - Lanes{});
        const Lanes whole = power + offset;
        const Lanes f = power - (whole - offset);
        // The fit of expr/activation.cpp, in fewer dependent steps.
        const Lanes square = f * f;
        const Lanes high =
            (f * 1.32647273e-3F + 9.67151279e-3F) * square + (f * 5.55073374e-2F + 0.240222421F);
        return __builtin_bit_cast(Lanes, __builtin_bit_cast(Bits, whole) << 23) *
               (high * square + (f * 0.693146978F + 1));
    });
}

double keep_above(float *weights, size_t count, float bar, float *sums) {
    return transform(weights, count, weights, sums,
                     [bar](Lanes weight) -> Lanes { return weight > bar ? weight : 0; });
}

constexpr Passes own_passes{largest,    find_at_least, count_at_least, raise,
                            logarithms, weigh,         keep_above};

} // namespace
} // namespace rnnc::decode
