#include "cpu/weights.hpp"

#include "cpu/trainer.hpp"

namespace rnnc::cpu {

CpuWeights::CpuWeights(const Model &model, bool trains)
    : own_model_(trains ? std::make_unique<Model>(model) : nullptr),
      model_(trains ? own_model_.get() : &model), table_(model) {
    for (const WeightEntry &entry : table_.list()) values_.push_back(model_->weights_of(entry));
}

WeightPacker::Gate CpuWeights::block_of(WeightBlock block) const {
    const WeightEntry &entry = table_.list()[block.entry];
    const auto &scales = model_->parameters(entry.layer, entry.direction_index).scales;
    WeightPacker::Gate gate{share_of(values_[block.entry], block.block, entry.shape.blocks)};
    if (const auto found = scales.find(entry.role); found != scales.end())
        gate.scales = share_of(std::span(found->second), block.block, entry.shape.blocks);
    return gate;
}

float *CpuWeights::add(WeightPacker packer) {
    for (size_t index = 0; own_model_ && index < packers_.size(); ++index)
        if (packers_[index].starts_with(packer)) return packed_[index].data();
    packed_.emplace_back(packer.size());
    packers_.push_back(std::move(packer));
    return packed_.back().data();
}

void CpuWeights::pack(int64_t part, int64_t parts) const {
    const FloatMode mode;
    for (size_t index = 0; index < packers_.size(); ++index)
        packers_[index].pack(packed_[index].data(),
                             share_of(packers_[index].vector_count(), part, parts));
}

void CpuWeights::finish() {
    pack(0, 1);
    if (own_model_) return;
    for (size_t entry = 0; entry < values_.size(); ++entry) {
        std::span<const float> &values = values_[entry];
        if (table_.list()[entry].shape.is_multiplied()) values = {};
        values = own_values_.emplace_back(values.begin(), values.end());
    }
    packers_ = {};
    model_ = nullptr;
}

int64_t CpuWeights::bytes() const {
    int64_t total = 0;
    for (const std::span<const float> values : values_) total += std::ssize(values) * float_bytes;
    for (const AlignedBuffer &packed : packed_) total += packed.bytes();
    return total;
}

void CpuWeights::write(const Model &model) {
    own_model_->copy_weights_from(model);
    pack(0, 1);
}

std::unique_ptr<Moments> CpuWeights::create_moments(int64_t arrays) const {
    return std::make_unique<HostMoments>(arrays * table_.element_count());
}

StepOutcome CpuWeights::try_step(const WeightGradients &gradients, const Moments &moments,
                                 const Descent &descent, size_t entry) const {
    const FloatMode mode;
    return dynamic_cast<const CpuTrainer &>(gradients).gradients().try_step(
        values_[entry], dynamic_cast<const HostMoments &>(moments), descent, entry);
}

void CpuWeights::descend(WeightGradients &gradients, Moments &moments, const Descent &descent) {
    auto &trainer = dynamic_cast<CpuTrainer &>(gradients);
    auto &own_moments = dynamic_cast<HostMoments &>(moments);
    trainer.run_over_weights([&](Team &team) {
        trainer.gradients().descend(team, *own_model_, own_moments, descent);
        team.meet();
        pack(team.member, team.size());
    });
}

} // namespace rnnc::cpu
