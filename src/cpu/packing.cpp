#include "cpu/packing.hpp"

#include "cpu/row_encoder.hpp"

#include <cstring>
#include <utility>

namespace rnnc::cpu {
namespace {

// Four rows at a time, which the compiler turns into shuffles and whole stores.
void transpose(const float *__restrict from, int64_t rows, int64_t columns, float *__restrict to,
               int64_t to_stride) {
    using Four = float __attribute__((vector_size(16)));
    const int64_t whole_rows = rows / 4 * 4;
    const int64_t whole_columns = columns / 4 * 4;
    for (int64_t column = 0; column < whole_columns; column += 4) {
        for (int64_t row = 0; row < whole_rows; row += 4) {
            const auto load = [&](int at) {
                Four loaded;
                std::memcpy(&loaded, from + (row + at) * columns + column, sizeof loaded);
                return loaded;
            };
            const Four a = load(0), b = load(1), c = load(2), d = load(3);
            for (int at = 0; at < 4; ++at) {
                const Four turned{a[at], b[at], c[at], d[at]};
                std::memcpy(to + (column + at) * to_stride + row, &turned, sizeof turned);
            }
        }
    }
    for (int64_t row = 0; row < rows; ++row)
        for (int64_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column)
            to[column * to_stride + row] = from[row * columns + column];
}

float scale_for(const ProductFormat &format, std::span<const float> row) {
    if (format.weights != ElementType::s16) return scale_to_fill(ElementType::s8, row);
    float scale = INFINITY;
    for (int64_t first = 0; first < std::ssize(row); first += format.block_depth()) {
        const std::span block = format.block_of(row, first);
        scale = std::min(scale, int16_scale(block, scalable(largest_magnitude(block))));
    }
    return scale;
}

} // namespace

int64_t WeightPacker::take(int64_t size) {
    return std::exchange(size_, size_ + round_up(size, cache_line_floats));
}

Place WeightPacker::add_vector(std::vector<std::span<const float>> addends,
                               std::vector<float> own_addend) {
    vectors_.push_back({take(unit_count_), std::move(addends), std::move(own_addend)});
    return {weight_buffer, vectors_.back().offset};
}

void WeightPacker::add_columns(Product &product, std::vector<Gate> gates, Layout layout) {
    // A tile streams up to a dozen columns at once. At such a stride they would share a cache set.
    constexpr int64_t colliding_stride = 2048 / float_bytes;
    const ProductFormat &format = product.format;
    const int64_t floats_per_k = lanes_ * size_of(format.weights) / float_bytes;
    product.column_step = format.depth_per_multiply() * floats_per_k;
    product.column_stride = round_up(product.depth, format.depth_per_lane()) * floats_per_k;
    if (product.column_stride % colliding_stride == 0) product.column_stride += cache_line_floats;
    product.first_column = take(vector_count() * std::ssize(gates) * product.column_stride);
    for (size_t gate = 0; format.sums_integers() && gate < gates.size(); ++gate)
        product.code_values.push_back({weight_buffer, take(unit_count_)});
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
    for (size_t gate = 0; gate < gates.size(); ++gate, column += product.column_stride) {
        const std::span<const float> weights = gates[gate].weights;
        if (product.format.weights != ElementType::f32)
            pack_narrow_column(columns, gate, {first_unit, first_unit + units}, packed, column);
        else if (layout == Layout::unit_by_depth)
            transpose(&weights[first_unit * depth], units, depth, column, lanes_);
        else
            for (int64_t k = 0; k < depth; ++k)
                std::copy_n(&weights[k * unit_count_ + first_unit], units, column + k * lanes_);
    }
}

// Puts a strip of weights in their order, and then narrows them all at once.
void WeightPacker::pack_narrow_column(const Columns &columns, size_t gate, Range units,
                                      float *packed, float *column) const {
    constexpr int64_t most_lanes = 16;
    constexpr int64_t strip_depth = 64;
    const Product &product = columns.product;
    const ProductFormat &format = product.format;
    const auto &[weights, given_scales] = columns.gates[gate];
    std::array<float, most_lanes> scales{};
    for (int64_t unit = units.first; format.sums_integers() && unit < units.last; ++unit) {
        const float scale =
            format.data ? given_scales[unit]
                        : scale_for(format, weights.subspan(unit * product.depth, product.depth));
        scales.at(unit - units.first) = scale;
        packed[product.code_values[gate].offset + unit] = 1 / scale;
    }

    const bool by_unit = columns.layout == Layout::unit_by_depth;
    const int64_t unit_stride = by_unit ? product.depth : 1;
    const int64_t k_stride = by_unit ? 1 : unit_count_;
    const int64_t side_by_side = format.depth_per_lane();
    const Coding coding{format.weights, 1,
                        format.weights == ElementType::u8 ? ProductFormat::unsigned_offset : 0.0F};
    for (int64_t first = 0; first < product.depth; first += strip_depth) {
        const int64_t depth = std::min(strip_depth, product.depth - first);
        std::array<float, strip_depth * most_lanes> strip{};
        for (int64_t k = 0; k < depth; ++k) {
            const float *from = &weights[units.first * unit_stride + (first + k) * k_stride];
            float *to = &strip[(k & -side_by_side) * lanes_ + (k & (side_by_side - 1))];
            for (int64_t lane = 0; lane < units.size();
                 ++lane, from += unit_stride, to += side_by_side)
                *to = format.sums_integers() ? std::rint(*from * scales[lane]) : *from;
        }
        coding.encode(std::span(strip).first(round_up(depth, side_by_side) * lanes_),
                      column + first * lanes_ * size_of(format.weights) / float_bytes);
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
    for (const auto &[offset, addends, own_addend] : vectors_) {
        for (int64_t unit = units.first; unit < units.last; ++unit)
            packed[offset + unit] = own_addend.empty() ? 0 : own_addend[unit];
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
