// Passes over one step's scores, and small vectors for the rest of decoding.
#pragma once

#include "base/transpose.hpp"
#include "decode/passes.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <span>

namespace rnnc::decode {

// Decoding belongs to no engine, so it takes the widest that the processor has, as memcpy does.
inline const Passes &passes() {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return avx2_passes;
#endif
    return baseline_passes;
}

inline float largest_of(std::span<const float> values) {
    return passes().largest(values.data(), values.size());
}
// Writes exp(score - largest) for each, and returns their sum.
inline double exponentials(std::span<const float> scores, float largest, float *results) {
    return passes().weigh(scores.data(), scores.size(), largest, 1, results, nullptr);
}
inline void logarithms(std::span<const float> probabilities, float *results) {
    passes().logarithms(probabilities.data(), probabilities.size(), results);
}

// Calls visit(index) for each value that is at least `bar`, which a visit may raise.
template <class Visit>
void for_each_at_least(std::span<const float> values, const float &bar, Visit visit) {
    const auto find = passes().find_at_least;
    for (size_t at = 0; (at += find(values.data() + at, values.size() - at, bar)) < values.size();
         ++at)
        visit(at);
}
// The first at which `largest` stands.
inline int32_t index_of(std::span<const float> values, float largest) {
    return static_cast<int32_t>(passes().find_at_least(values.data(), values.size(), largest));
}

using FourIntegers = int32_t __attribute__((vector_size(16)));

inline Four four_at(const float *values) {
    Four four;
    std::memcpy(&four, values, sizeof four);
    return four;
}
inline void put(Four four, float *values) { std::memcpy(values, &four, sizeof four); }
// The right one if either is NaN.
inline Four larger(Four left, Four right) { return left > right ? left : right; }

} // namespace rnnc::decode
