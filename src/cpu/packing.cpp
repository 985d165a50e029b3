#include "cpu/packing.hpp"

#include "base/transpose.hpp"
#include "cpu/row_encoder.hpp"
#include "os/float_mode.hpp"

#include <cstring>
#include <utility>

namespace rnnc::cpu {
namespace {

constexpr int64_t most_lanes = 16;
constexpr int64_t strip_depth = 64;
using Strip = std::array<float, strip_depth * most_lanes>;

// From [k][lane] to [k / n][lane][n].
template <int64_t n>
void interleave(const float *__restrict from, int64_t depth, int64_t lanes, float *__restrict to) {
    for (int64_t k = 0; k < depth; k += n, from += n * lanes, to += n * lanes)
        for (int64_t lane = 0; lane < lanes; ++lane)
            for (int64_t at = 0; at < n; ++at) to[lane * n + at] = from[at * lanes + lane];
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

void WeightPacker::add_columns(Product &product, std::vector<Gate> gates, Order order) {
    // A tile streams up to a dozen columns at once. At such a stride they would share a cache set.
    constexpr int64_t colliding_stride = 2048 / float_bytes;
    const ProductFormat &format = product.format;
    const int64_t floats_per_k = lanes_ * size_of(format.weights) / float_bytes;
    product.column_step = format.depth_per_multiply() * floats_per_k;
    product.column_stride = round_up(product.depth, format.depth_per_lane()) * floats_per_k;
    if (product.lanes_share_depth) product.column_stride = round_up(product.depth, lanes_);
    if (product.column_stride % colliding_stride == 0) product.column_stride += cache_line_floats;
    product.first_column = take(vector_count() * std::ssize(gates) * product.column_stride);
    if (format.for_matrix_unit) // what it reads past the last column must be there, and finite
        take((format.padded_words(product.depth) - product.multiplies()) * product.column_step);
    for (size_t gate = 0; format.sums_integers() && gate < gates.size(); ++gate)
        product.code_values.push_back({weight_buffer, take(unit_count_)});
    columns_.push_back({product, std::move(gates), order});
}

void WeightPacker::seat_riding_sums(const KernelSpec &spec) {
    paired_starts_.assign(spec.sum_starts.begin(), spec.sum_starts.begin() + 2L * spec.riding_sums);
}

bool WeightPacker::starts_with(const WeightPacker &other) const {
    const auto same_memory = [](std::span<const float> left, std::span<const float> right) {
        return left.data() == right.data();
    };
    const auto same_vector = [&](const Vector &left, const Vector &right) {
        return left.offset == right.offset &&
               std::ranges::equal(left.addends, right.addends, same_memory);
    };
    const auto same_columns = [&](const Columns &left, const Columns &right) {
        return left.order == right.order &&
               left.product.first_column == right.product.first_column &&
               std::ranges::equal(left.gates, right.gates, same_memory, &Gate::weights,
                                  &Gate::weights);
    };
    return unit_count_ == other.unit_count_ &&
           std::ranges::equal(columns_, other.columns_, same_columns) &&
           paired_starts_ == other.paired_starts_ &&
           std::ranges::mismatch(vectors_, other.vectors_, same_vector).in2 == other.vectors_.end();
}

// As [k][lane]. It leaves the lanes past the last unit as they are.
void WeightPacker::gather(const Columns &columns, size_t gate, Range units, Range ks,
                          float *to) const {
    const std::span<const float> weights = columns.gates[gate].weights;
    const int64_t depth = columns.product.depth;
    if (columns.order == Order::unit_by_depth)
        return transpose(&weights[units.first * depth + ks.first], depth, units.size(), ks.size(),
                         to, lanes_);
    copy_rows(&weights[ks.first * unit_count_ + units.first], unit_count_, ks.size(), units.size(),
              to, lanes_);
}

void WeightPacker::pack_columns(const Columns &columns, float *packed, int64_t vector) const {
    const auto &[product, gates, order] = columns;
    const Range units{vector * lanes_, std::min((vector + 1) * lanes_, unit_count_)};
    float *column =
        packed + product.first_column + vector * std::ssize(gates) * product.column_stride;
    for (size_t gate = 0; gate < gates.size(); ++gate, column += product.column_stride) {
        if (product.lanes_share_depth)
            std::ranges::copy(gates[gate].weights, column);
        else if (product.format.weights == ElementType::f32)
            gather(columns, gate, units, {0, product.depth}, column);
        else
            pack_narrow_column(columns, gate, units, packed, column);
    }
}

// Puts a strip of weights in their order, and then narrows them all at once. Training does this
// after every step.
void WeightPacker::pack_narrow_column(const Columns &columns, size_t gate, Range units,
                                      float *packed, float *column) const {
    const FloatMode mode; // narrowing underflows, and a host may trap on that
    const Product &product = columns.product;
    const ProductFormat &format = product.format;
    const auto &[weights, given_scales] = columns.gates[gate];
    std::array<float, most_lanes> scales{};
    for (int64_t unit = units.first; format.sums_integers() && unit < units.last; ++unit) {
        const float scale =
            !given_scales.empty()
                ? given_scales[unit]
                : scale_for(format, weights.subspan(unit * product.depth, product.depth));
        scales.at(unit - units.first) = scale;
        packed[product.code_values[gate].offset + unit] = 1 / scale;
    }

    const int64_t side_by_side = format.depth_per_lane();
    const Coding coding{format.weights, 1,
                        format.weights == ElementType::u8 ? ProductFormat::unsigned_offset : 0.0F};
    Strip gathered{};
    Strip interleaved; // NOLINT(*-member-init): this is hot
    for (int64_t first = 0; first < product.depth; first += strip_depth) {
        const int64_t depth = std::min(strip_depth, product.depth - first);
        const int64_t size = round_up(depth, side_by_side) * lanes_;
        gather(columns, gate, units, {first, first + depth}, gathered.data());
        std::fill(gathered.begin() + depth * lanes_, gathered.begin() + size, 0.0F);
        for (int64_t at = 0; format.sums_integers() && at < size; ++at)
            gathered[at] = std::rint(gathered[at] * scales[at & (lanes_ - 1)]);
        if (side_by_side == 2) interleave<2>(gathered.data(), depth, lanes_, interleaved.data());
        if (side_by_side == 4) interleave<4>(gathered.data(), depth, lanes_, interleaved.data());
        encode_(coding, std::span(side_by_side == 1 ? gathered : interleaved).first(size),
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
        for (const auto &[product, gates, order] : columns_) {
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
