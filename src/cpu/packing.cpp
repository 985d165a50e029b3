#include "cpu/packing.hpp"

#include <utility>

namespace rnnc::cpu {
namespace {

// Four rows at a time, which the compiler turns into shuffles and whole stores.
void transpose(const float *__restrict from, int64_t rows, int64_t columns, float *__restrict to,
               int64_t to_stride) {
    using Four = float __attribute__((vector_size(16), aligned(4), may_alias));
    const int64_t whole_rows = rows / 4 * 4;
    const int64_t whole_columns = columns / 4 * 4;
    for (int64_t column = 0; column < whole_columns; column += 4) {
        for (int64_t row = 0; row < whole_rows; row += 4) {
            const auto load = [&](int at) -> Four {
                return *reinterpret_cast<const Four *>(from + (row + at) * columns + column);
            };
            const Four a = load(0), b = load(1), c = load(2), d = load(3);
            for (int at = 0; at < 4; ++at)
                *reinterpret_cast<Four *>(to + (column + at) * to_stride + row) =
                    Four{a[at], b[at], c[at], d[at]};
        }
    }
    for (int64_t row = 0; row < rows; ++row)
        for (int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column)
            to[column * to_stride + row] = from[row * columns + column];
}

} // namespace

int64_t WeightPacker::take(int64_t size) {
    return std::exchange(size_, size_ + round_up(size, cache_line_floats));
}

Place WeightPacker::add_vector(std::vector<std::span<const float>> addends) {
    vectors_.push_back({take(unit_count_), std::move(addends)});
    return {weight_buffer, vectors_.back().offset};
}

void WeightPacker::add_columns(Product &product, std::vector<std::span<const float>> gates,
                               Layout layout) {
    // A tile streams up to a dozen columns at once. At such a stride they would share a cache set.
    constexpr int64_t colliding_stride = 2048 / float_bytes;
    product.column_step = lanes_;
    product.column_stride = product.depth * lanes_;
    if (product.column_stride % colliding_stride == 0) product.column_stride += cache_line_floats;
    product.first_column = take(vector_count() * std::ssize(gates) * product.column_stride);
    columns_.push_back({product, std::move(gates), layout});
}

void WeightPacker::seat_riding_sums(const KernelSpec &spec) {
    paired_starts_.assign(spec.sum_starts.begin(), spec.sum_starts.begin() + 2L * spec.riding_sums);
}

void WeightPacker::pack_columns(const Columns &columns, float *packed, int64_t vector) const {
    const auto &[product, gates, layout] = columns;
    const int64_t depth = product.depth;
    const int64_t first_unit = vector * lanes_;
    const int64_t units = std::min(lanes_, unit_count_ - first_unit);
    float *column =
        packed + product.first_column + vector * std::ssize(gates) * product.column_stride;
    for (const std::span<const float> gate : gates) {
        if (layout == Layout::unit_by_depth)
            transpose(&gate[first_unit * depth], units, depth, column, lanes_);
        else
            for (int64_t k = 0; k < depth; ++k)
                std::copy_n(&gate[k * unit_count_ + first_unit], units, column + k * lanes_);
        column += product.column_stride;
    }
}

void WeightPacker::pack_riding_sums(float *packed) const {
    const int64_t last_vector = vector_count() - 1;
    const int64_t half = lanes_ / 2;
    for (int sum = 1; sum < std::ssize(paired_starts_); sum += 2) {
        float *starts = packed + last_vector * lanes_;
        std::copy_n(starts + paired_starts_[sum].offset, half,
                    starts + paired_starts_[sum - 1].offset + half);
        for (const auto &[product, gates, layout] : columns_) {
            float *weights = packed + product.first_column +
                             (last_vector * std::ssize(gates) + sum) * product.column_stride;
            for (int64_t k = 0; k < product.depth; ++k, weights += lanes_)
                std::copy_n(weights, half, weights - product.column_stride + half);
        }
    }
}

void WeightPacker::pack(float *packed, Range vectors) const {
    if (vectors.empty()) return;
    const Range units{vectors.first * lanes_, std::min(vectors.last * lanes_, unit_count_)};
    for (const auto &[offset, addends] : vectors_) {
        std::fill_n(packed + offset + units.first, units.size(), 0.0F);
        for (const std::span<const float> addend : addends)
            for (int64_t unit = units.first; unit < units.last; ++unit)
                packed[offset + unit] += addend[unit];
    }
    for (const Columns &columns : columns_)
        for (int64_t vector = vectors.first; vector < vectors.last; ++vector)
            pack_columns(columns, packed, vector);
    if (vectors.last == vector_count()) pack_riding_sums(packed);
}

} // namespace rnnc::cpu
