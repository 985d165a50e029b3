#include "runtime/host_weights.hpp"

#include "os/float_mode.hpp"

#include <algorithm>
#include <cstring>

namespace rnnc {

WeightArrays::WeightArrays(const WeightTable &table) {
    int64_t size = 0;
    for (const WeightEntry &entry : table.list()) {
        places_.push_back({size, size + entry.shape.count()});
        size += in_whole_lines(entry.shape.count());
    }
    memory_ = AlignedBuffer(size + graph::Block::slack_bytes / float_bytes);
}

HostWeights::HostWeights(Model model)
    : design_(std::move(model)), table_(design_), values_(table_) {
    for (size_t entry = 0; entry < values_.size(); ++entry) {
        std::ranges::copy(table_.named()[entry].values, values_[entry].begin());
        blocks_.push_back(
            std::make_shared<graph::Block>(graph::DataType::f32, std::ssize(values_[entry])));
        blocks_.back()->address = reinterpret_cast<std::byte *>(values_[entry].data());
    }
}

std::vector<std::shared_ptr<graph::Block>> HostWeights::trained_blocks() const {
    std::vector<std::shared_ptr<graph::Block>> trained;
    for (size_t entry = 0; entry < blocks_.size(); ++entry)
        if (table_.list()[entry].is_trained) trained.push_back(blocks_[entry]);
    return trained;
}

void HostWeights::read(Model &model) const {
    if (model.is_chain()) {
        for (size_t index = 0; const WeightEntry &entry : table_.list())
            std::ranges::copy(
                values_[index++],
                model.weights_in_place(entry.layer, entry.direction_index, entry.role).begin());
        return;
    }
    // All are made first, so that running out of memory changes nothing.
    std::vector<graph::Constant> constants;
    model.change_weights([&](size_t entry, graph::Constant &old) {
        constants.emplace_back(old).replace(values_[entry]);
    });
    model.change_weights(
        [&](size_t entry, graph::Constant &old) { old = std::move(constants[entry]); });
}

void HostWeights::write(const Model &model) {
    const WeightTable given(model);
    for (size_t entry = 0; entry < values_.size() && !model.is_chain(); ++entry)
        if (!table_.list()[entry].is_trained &&
            std::memcmp(given.named()[entry].values.data(), values_[entry].data(),
                        values_[entry].size_bytes()) != 0)
            fail(RNN_INVALID_ARGUMENT, "the weights ", in_quotes(given.named()[entry].name),
                 " differ from the plan's, where they are frozen and compiled in; make a new plan");
    for (size_t entry = 0; entry < values_.size(); ++entry)
        std::ranges::copy(given.named()[entry].values, values_[entry].begin());
}

std::unique_ptr<Moments> HostWeights::create_moments(int64_t arrays) const {
    return std::make_unique<HostMoments>(arrays * table_.element_count());
}

StepOutcome HostWeights::try_step(const WeightGradients &gradients, const Moments &moments,
                                  const Descent &descent, size_t entry) const {
    const FloatMode mode;
    StepOutcome outcome;
    const float *first =
        dynamic_cast<const HostMoments &>(moments).values.data() + table_.list()[entry].offset;
    if (table_.list()[entry].is_trained)
        rnnc::try_step(descent, values_[entry],
                       dynamic_cast<const HostGradients &>(gradients)[entry].data(), first,
                       descent.is_adaptive ? first + table_.element_count() : nullptr, outcome);
    return outcome;
}

void HostWeights::descend(WeightGradients &gradients, Moments &moments, const Descent &descent) {
    const FloatMode mode;
    const auto &own = dynamic_cast<const HostGradients &>(gradients);
    for (size_t entry = 0; entry < values_.size(); ++entry) {
        float *first =
            dynamic_cast<HostMoments &>(moments).values.data() + table_.list()[entry].offset;
        if (table_.list()[entry].is_trained)
            take_step(descent, values_[entry], own[entry].data(), first,
                      descent.is_adaptive ? first + table_.element_count() : nullptr);
    }
}

void HostGradients::take(std::span<const graph::PortValue> outputs, bool accumulates) {
    for (size_t entry = arrays_.size(), next = outputs.size(); entry-- > 0;) {
        const std::span<float> own = arrays_[entry];
        if (!table_.list()[entry].is_trained) {
            if (!accumulates) std::ranges::fill(own, 0.0F);
            continue;
        }
        const auto *found = reinterpret_cast<const float *>(outputs[--next].start());
        if (accumulates)
            std::transform(own.begin(), own.end(), found, own.begin(), std::plus());
        else
            std::copy_n(found, own.size(), own.begin());
    }
}

void HostGradients::read_gradient(size_t entry, float *data) const {
    std::ranges::copy(arrays_[entry], data);
}

void HostGradients::write_gradient(size_t entry, const float *data) {
    std::copy_n(data, arrays_[entry].size(), arrays_[entry].begin());
}

double HostGradients::gradient_norm() {
    double total = 0;
    for (size_t entry = 0; entry < arrays_.size(); ++entry) total += sum_of_squares(arrays_[entry]);
    return std::sqrt(total);
}

} // namespace rnnc
