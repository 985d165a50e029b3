#include "cpu/gradients.hpp"

#include "base/number_formats.hpp"

#include <numeric>

namespace rnnc::cpu {
namespace {

constexpr int64_t block_floats = 8192;

double sum_of_squares(const float *values, int64_t count) {
    constexpr int64_t lanes = 8; // sums of their own, so that the compiler may use vectors
    std::array<double, lanes> sums{};
    const int64_t whole = count / lanes * lanes;
    for (int64_t at = 0; at < whole; at += lanes)
        for (int64_t lane = 0; lane < lanes; ++lane)
            sums[lane] += double{values[at + lane]} * values[at + lane];
    for (int64_t at = whole; at < count; ++at) sums[0] += double{values[at]} * values[at];
    return std::accumulate(sums.begin(), sums.end(), 0.0);
}

template <bool is_adaptive>
void descend_row(const Descent step, int64_t count, const float *__restrict gradient,
                 float *__restrict weights, float *__restrict first, float *__restrict second) {
    for (int64_t at = 0; at < count; ++at) {
        const float slope = step.gradient_scale * gradient[at] + step.coupled_decay * weights[at];
        first[at] = step.first_decay * first[at] + step.first_gain * slope;
        float move = first[at];
        if (is_adaptive) {
            second[at] = step.second_decay * second[at] + step.second_gain * slope * slope;
            move /= step.root_scale * std::sqrt(second[at]) + step.epsilon;
        }
        weights[at] = step.kept * weights[at] - step.rate * move;
    }
}

float largest_of(float so_far, std::span<const float> values) {
    const float largest = largest_magnitude(values);
    return std::isnan(largest) ? INFINITY : std::max(so_far, largest);
}

} // namespace

Gradients::Gradients(const WeightTable &table) : table_(table), starts_{0} {
    for (size_t index = 0; index < table.list().size(); ++index) {
        const WeightEntry &entry = table.list()[index];
        starts_.push_back(starts_.back() + in_whole_lines(entry.rows() * gradient_stride(entry)));
        const int64_t rows = divide_up(block_floats, entry.columns());
        for (int64_t first = 0; first < entry.rows(); first += rows)
            blocks_.push_back({index, {first, std::min(first + rows, entry.rows())}});
    }
}

void Gradients::allocate() {
    if (memory_.data() == nullptr) memory_ = AlignedBuffer(starts_.back());
}

void Gradients::read(size_t entry, float *data) const {
    const WeightEntry &shape = table_.list()[entry];
    for (int64_t index = 0; index < shape.rows(); ++index)
        std::copy_n(row(entry, index), shape.columns(), data + index * shape.columns());
}

void Gradients::write(size_t entry, const float *data) {
    allocate();
    const WeightEntry &shape = table_.list()[entry];
    for (int64_t index = 0; index < shape.rows(); ++index)
        std::copy_n(data + index * shape.columns(), shape.columns(), row(entry, index));
}

void Gradients::clear(const Team &team) const {
    const Range share = team.share(memory_.size());
    std::fill_n(memory_.data() + share.first, share.size(), 0.0F);
}

void Gradients::sum_squares(const Team &team) {
    for (Block &block : share_of(std::span(blocks_), team.member, team.size())) {
        block.sum_of_squares = 0;
        for (int64_t index = block.rows.first; index < block.rows.last; ++index)
            block.sum_of_squares +=
                sum_of_squares(row(block.entry, index), table_.list()[block.entry].columns());
    }
}

double Gradients::norm() const {
    double total = 0;
    for (const Block &block : blocks_) total += block.sum_of_squares;
    return std::sqrt(total);
}

// Takes the step on a copy of each row.
StepOutcome Gradients::try_step(std::span<const float> values, const CpuMoments &moments,
                                const Descent &descent, size_t entry) const {
    const int64_t rows = table_.list()[entry].rows();
    const int64_t columns = table_.list()[entry].columns();
    const int64_t offset = table_.list()[entry].offset;
    std::vector<float> weights(columns);
    std::vector<float> first(columns);
    std::vector<float> second(columns);
    StepOutcome outcome;
    for (int64_t index = 0; index < rows; ++index) {
        const float *own_moments = moments.values.data() + offset + index * columns;
        std::ranges::copy(share_of(values, index, rows), weights.begin());
        std::copy_n(own_moments, columns, first.begin());
        if (descent.is_adaptive)
            std::copy_n(own_moments + table_.element_count(), columns, second.begin());
        (descent.is_adaptive ? descend_row<true>
                             : descend_row<false>)(descent, columns, row(entry, index),
                                                   weights.data(), first.data(), second.data());
        for (int64_t at = 0; descent.is_adaptive && at < columns; ++at)
            first[at] /= std::sqrt(second[at]) + descent.epsilon;
        outcome = {largest_of(outcome.weight, weights), largest_of(outcome.move, first)};
    }
    return outcome;
}

void Gradients::descend(const Team &team, Model &model, CpuMoments &moments,
                        const Descent &descent) const {
    for (const Block &block : share_of(std::span(blocks_), team.member, team.size())) {
        const WeightEntry &entry = table_.list()[block.entry];
        if (!entry.is_trained) continue;
        const std::span<float> weights =
            model.weights_in_place(entry.layer, entry.direction_index, entry.role);
        for (int64_t index = block.rows.first; index < block.rows.last; ++index) {
            const int64_t start = index * entry.columns();
            float *first = moments.values.data() + entry.offset + start;
            if (descent.is_adaptive)
                descend_row<true>(descent, entry.columns(), row(block.entry, index),
                                  &weights[start], first, first + table_.element_count());
            else
                descend_row<false>(descent, entry.columns(), row(block.entry, index),
                                   &weights[start], first, nullptr);
        }
    }
}

} // namespace rnnc::cpu
