#include "cpu/softmax.hpp"

#include "base/transpose.hpp"
#include "expr/activation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rnnc::cpu {
namespace {

// The kernel's rows are pieces of a strip, so that it serves any width.
constexpr int64_t piece_floats = 32;
constexpr int64_t strip_floats = 32 * piece_floats;
constexpr size_t least_kernel_floats = 16; // fewer take less time one by one
constexpr Buffer strip_buffer{0};
constexpr Buffer shift_buffer{1};

// Several results at once, so that none waits for another.
template <class Join>
float folded(std::span<const float> row, float start, Join join) {
    constexpr size_t lanes = sizeof(Four) / sizeof(float);
    std::array<Four, 4> parts{};
    if (row.size() < lanes * parts.size())
        return std::accumulate(row.begin(), row.end(), start, join);
    parts.fill(start - Four{});
    size_t at = 0;
    while (at + lanes * parts.size() <= row.size()) {
        for (Four &part : parts) {
            Four next;
            std::memcpy(&next, &row[at], sizeof next);
            part = join(part, next);
            at += lanes;
        }
    }
    const Four all = join(join(parts[0], parts[1]), join(parts[2], parts[3]));
    return std::accumulate(row.begin() + static_cast<int64_t>(at), row.end(),
                           join(join(all[0], all[1]), join(all[2], all[3])), join);
}

// It may miss a NaN, which then reaches the whole row through the sum.
float largest_of(std::span<const float> row) {
    return folded(row, -INFINITY, [](auto a, auto b) { return a > b ? a : b; });
}

// In floats, so only of a strip.
float total_of(std::span<const float> strip) { return folded(strip, 0, std::plus()); }

} // namespace

KernelSpec Softmax::spec(int64_t lanes) {
    KernelSpec spec;
    spec.vector_count = piece_floats / lanes;
    spec.known_rows = 1;
    spec.row_strides[strip_buffer] = piece_floats;
    const Expr x = spec.add_input({GraphInput::Kind::per_unit, 0, {strip_buffer}});
    const Expr shift = spec.add_input({GraphInput::Kind::per_row, 0, {shift_buffer}});
    spec.add_store({strip_buffer}, exponential_of(x - shift));
    return spec;
}

template <class Visit>
void Softmax::for_each_strip(std::span<const float> row, float shift, Visit visit) const {
    alignas(64) std::array<float, strip_floats> strip; // NOLINT(*-member-init): this is hot
    if (row.size() < least_kernel_floats) {
        std::ranges::transform(row, strip.begin(),
                               [shift](float x) { return std::exp(x - shift); });
        return visit(0, std::span<const float>(strip).first(row.size()));
    }
    Sweep sweep{.vectors = {0, piece_floats / lanes_}};
    sweep.buffers[strip_buffer] = strip.data();
    sweep.buffers[shift_buffer] = &shift;
    for (int64_t first = 0; first < std::ssize(row); first += strip_floats) {
        const int64_t count = std::min(strip_floats, std::ssize(row) - first);
        sweep.rows = divide_up(count, piece_floats);
        std::fill_n(&strip[(sweep.rows - 1) * piece_floats], piece_floats, 0.0F);
        std::copy_n(&row[first], count, strip.data());
        kernel_.run(sweep);
        visit(first, std::span<const float>(strip).first(count));
    }
}

void Softmax::apply(std::span<float> row) const {
    double total = 0;
    for_each_strip(row, largest_of(row), [&](int64_t first, std::span<const float> rises) {
        total += total_of(rises);
        std::ranges::copy(rises, &row[first]);
    });
    const auto scale = static_cast<float>(1 / total);
    for (float &value : row) value *= scale;
}

void Softmax::apply_logarithm(std::span<float> row) const {
    const float largest = largest_of(row);
    double total = 0;
    for_each_strip(row, largest,
                   [&](int64_t, std::span<const float> rises) { total += total_of(rises); });
    const auto logarithm = static_cast<float>(std::log(total));
    for (float &value : row) value = value - largest - logarithm;
}

void Softmax::take_back_logarithm(std::span<float> gradient, const float *output) const {
    const auto total = static_cast<float>(std::accumulate(gradient.begin(), gradient.end(), 0.0));
    for_each_strip({output, gradient.size()}, 0, [&](int64_t first, std::span<const float> shares) {
        for (size_t at = 0; at < shares.size(); ++at) gradient[first + at] -= shares[at] * total;
    });
}

} // namespace rnnc::cpu
