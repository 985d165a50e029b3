// The loops that go through all of a step's scores. vector/ has them once, and is compiled for each
// width. Where one writes a result for each value, the two arrays may be one.
#pragma once

#include <cstddef>

namespace rnnc::decode {

// The weights that have one partial sum.
inline constexpr size_t block_size = 64;

struct Passes {
    // NaN if any of them is.
    float (*largest)(const float *values, size_t count);
    // The first such index, or else the count.
    size_t (*find_at_least)(const float *values, size_t count, float bar);
    size_t (*count_at_least)(const float *values, size_t count, float bar);
    // Raises each of the maxima to the value beside it.
    void (*raise)(const float *values, size_t count, float *maxima);
    // A probability that has underflowed counts as the least normal float, as in a softmax's
    // backward pass.
    void (*logarithms)(const float *probabilities, size_t count, float *results);

    // These two return the sum of the weights, and write each block's unless `sums` is null. A
    // weight is exp((score - largest) * scale).
    double (*weigh)(const float *scores, size_t count, float largest, float scale, float *weights,
                    float *sums);
    // Zeroes the others.
    double (*keep_above)(float *weights, size_t count, float bar, float *sums);
};

extern const Passes baseline_passes;
#if defined(__x86_64__)
extern const Passes avx2_passes;
#endif

} // namespace rnnc::decode
