// The constant side of products, in the order in which the multiplying helpers read it.
#pragma once

#include "exporter/kernel.hpp"

namespace rnnc::exporter {

enum class WeightFormat {
    f32,
    int8,  // with a scale for each row, where that is worth it; the arithmetic stays f32
    codes, // both sides are whole numbers, and the sum is exact
};

// The deepest product of codes whose sum fits an int32_t.
inline constexpr int64_t max_code_depth = INT32_MAX / (255 * 255);

// Some matrices of equal sizes, one after another.
struct Matrices {
    // `rows` is [matrices, units, depth].
    Matrices(SourceFile &file, std::span<const float> rows, int64_t units, int64_t depth,
             WeightFormat format);

    // sums = start + source x one of the matrices, whose weights and scales lie at those places.
    KernelCall multiply(const Argument &sums, const Argument &start, const Argument &source,
                        const Argument &weights_at, const Argument &scales_at) const;

    int64_t units;
    int64_t depth;
    std::string helper = "multiply_floats";
    CType type = float_type;
    std::string weights;
    std::string scales; // empty without
};

// Rows as int8: a row is its codes times its scale.
struct ScaledRows {
    std::vector<int8_t> codes;
    std::vector<float> scales;
};
// Empty if the rows had better stay f32.
std::optional<ScaledRows> as_int8(std::span<const float> rows, int64_t depth);

} // namespace rnnc::exporter
