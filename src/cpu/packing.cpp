#include "cpu/packing.hpp"

#include <utility>

namespace rnnc::cpu {

int64_t WeightPacker::take(int64_t size) {
    return std::exchange(size_, size_ + round_up(size, cache_line_floats));
}

Place WeightPacker::add_vector(std::vector<std::span<const float>> addends) {
    vectors_.push_back({take(unit_count_), std::move(addends)});
    return {weight_buffer, vectors_.back().offset};
}

void WeightPacker::add_columns(Product &product, std::vector<std::span<const float>> gates) {
    // A tile streams up to a dozen columns at once. At such a stride they would share a cache set.
    constexpr int64_t colliding_stride = 2048 / float_bytes;
    product.column_stride = product.depth * lanes_;
    if (product.column_stride % colliding_stride == 0) product.column_stride += cache_line_floats;
    product.first_column =
        take(divide_up(unit_count_, lanes_) * std::ssize(gates) * product.column_stride);
    columns_.push_back({product, std::move(gates)});
}

void WeightPacker::pack_columns(const Columns &columns, float *packed) const {
    const int64_t depth = columns.product.depth;
    float *column = packed + columns.product.first_column;
    for (int64_t first_unit = 0; first_unit < unit_count_; first_unit += lanes_) {
        const int64_t units = std::min(lanes_, unit_count_ - first_unit);
        for (const std::span<const float> gate : columns.gates) {
            const float *rows = &gate[first_unit * depth];
            for (int64_t k = 0; k < depth; ++k)
                for (int64_t lane = 0; lane < units; ++lane)
                    column[k * lanes_ + lane] = rows[lane * depth + k];
            column += columns.product.column_stride;
        }
    }
}

void WeightPacker::seat_riding_sums(const KernelSpec &spec, float *packed) const {
    const int64_t last_vector = spec.vector_count - 1;
    const int64_t half = lanes_ / 2;
    for (int sum = 1; spec.rides(sum); sum += 2) {
        float *starts = packed + last_vector * lanes_;
        std::copy_n(starts + spec.sum_starts[sum].offset, half,
                    starts + spec.sum_starts[sum - 1].offset + half);
        for (const Product &product : spec.products) {
            float *weights = packed + product.first_column +
                             (last_vector * std::ssize(product.sums) + sum) * product.column_stride;
            for (int64_t k = 0; k < product.depth; ++k, weights += lanes_)
                std::copy_n(weights, half, weights - product.column_stride + half);
        }
    }
}

AlignedBuffer WeightPacker::pack(const KernelSpec &spec) const {
    AlignedBuffer packed(size_);
    for (const Vector &vector : vectors_)
        for (const std::span<const float> addend : vector.addends)
            for (int64_t unit = 0; unit < unit_count_; ++unit)
                packed.data()[vector.offset + unit] += addend[unit];
    for (const Columns &columns : columns_) pack_columns(columns, packed.data());
    seat_riding_sums(spec, packed.data());
    return packed;
}

} // namespace rnnc::cpu
