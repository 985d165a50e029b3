#include "cpu/gradients.hpp"

namespace rnnc::cpu {
namespace {

constexpr int64_t block_floats = 8192;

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
                sum_of_squares({row(block.entry, index),
                                static_cast<size_t>(table_.list()[block.entry].columns())});
    }
}

double Gradients::norm() const {
    double total = 0;
    for (const Block &block : blocks_) total += block.sum_of_squares;
    return std::sqrt(total);
}

StepOutcome Gradients::try_step(std::span<const float> values, const HostMoments &moments,
                                const Descent &descent, size_t entry) const {
    const WeightEntry &own = table_.list()[entry];
    StepOutcome outcome;
    for (int64_t index = 0; index < own.rows(); ++index) {
        const float *first = moments.values.data() + own.offset + index * own.columns();
        rnnc::try_step(descent, share_of(values, index, own.rows()), row(entry, index), first,
                       descent.is_adaptive ? first + table_.element_count() : nullptr, outcome);
    }
    return outcome;
}

void Gradients::descend(const Team &team, Model &model, HostMoments &moments,
                        const Descent &descent) const {
    for (const Block &block : share_of(std::span(blocks_), team.member, team.size())) {
        const WeightEntry &entry = table_.list()[block.entry];
        if (!entry.is_trained) continue;
        const std::span<float> weights =
            model.weights_in_place(entry.layer, entry.direction_index, entry.role);
        for (int64_t index = block.rows.first; index < block.rows.last; ++index) {
            const int64_t start = index * entry.columns();
            float *first = moments.values.data() + entry.offset + start;
            take_step(descent, weights.subspan(start, entry.columns()), row(block.entry, index),
                      first, descent.is_adaptive ? first + table_.element_count() : nullptr);
        }
    }
}

} // namespace rnnc::cpu
