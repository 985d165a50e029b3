#include "cpu/portable/narrow_column.hpp"

#include "base/number_formats.hpp"

namespace rnnc::cpu::portable {
namespace {

template <float (*widen)(uint16_t), int depth_per_lane>
Lanes add_floats(const NarrowColumn &column, Lanes sum, const float *source) {
    for (int64_t k = 0; k < column.product.depth; ++k) {
        const uint16_t *halves = static_cast<const uint16_t *>(column.weights) +
                                 k / depth_per_lane * depth_per_lane * lane_count +
                                 k % depth_per_lane;
        Lanes weights{};
        for (int64_t lane = 0; lane < lane_count; ++lane)
            weights[lane] = widen(halves[lane * depth_per_lane]);
        sum += broadcast(source[k]) * weights;
    }
    return sum;
}

template <class Code>
Lanes add_integers(const NarrowColumn &column, Lanes sum, const float *block) {
    const ProductFormat &format = column.product.format;
    const auto *weights = static_cast<const Code *>(column.weights);
    for (int64_t left = column.product.depth; left > 0; left -= format.block_depth()) {
        const int64_t pairs = format.multiplies(std::min(left, format.block_depth()));
        const auto *codes = reinterpret_cast<const int16_t *>(block + 1);
        std::array<int32_t, 2L * lane_count> totals{};
        for (int64_t pair = 0; pair < pairs; ++pair, codes += 2, weights += totals.size())
            for (size_t at = 0; at < totals.size(); ++at) totals[at] += codes[at % 2] * weights[at];
        Lanes total{};
        for (int64_t lane = 0; lane < lane_count; ++lane)
            total[lane] = static_cast<float>(totals[2 * lane] + totals[2 * lane + 1]);
        sum += total * column.code_values * broadcast(block[1 + pairs]);
        block += pairs + ProductFormat::words_around_block;
    }
    return sum;
}

} // namespace

Lanes NarrowColumn::add_product(Lanes sum, const float *source) const {
    switch (product.format.weights) {
    case ElementType::bf16: return add_floats<widen_bf16, 2>(*this, sum, source);
    case ElementType::f16: return add_floats<widen_f16, 1>(*this, sum, source);
    case ElementType::s8: return add_integers<int8_t>(*this, sum, source);
    default: return add_integers<int16_t>(*this, sum, source);
    }
}

} // namespace rnnc::cpu::portable
