// A plan's weights on the CPU: packed for each stage that multiplies by them, and plain for the
// instructions that read them as they are. A training plan has a model of its own, which the
// optimizer changes and from which every packed copy is made again.
#pragma once

#include "cpu/packing.hpp"
#include "runtime/training_backend.hpp"

namespace rnnc::cpu {

class CpuWeights final : public TrainedWeights {
public:
    // Without `trains` the model must last until finish().
    CpuWeights(const Model &model, bool trains);

    const WeightTable &table() const { return table_; }
    std::span<const float> values_of(int entry) const { return values_[entry]; }
    // With its scales, if it has any.
    WeightPacker::Gate block_of(WeightBlock block) const;

    // Where they will be packed. Stages that multiply by the same weights share them.
    float *add(WeightPacker packer);
    // Packs them all. From here on a plan that does not train has only its vectors and tables
    // plain.
    void finish();
    int64_t bytes() const;

    const Model &design() const override { return *model_; }
    void read(Model &model) const override { model.copy_weights_from(*model_); }
    void write(const Model &model) override;
    std::unique_ptr<Moments> create_moments(int64_t arrays) const override;
    StepOutcome try_step(const WeightGradients &gradients, const Moments &moments,
                         const Descent &descent, size_t entry) const override;
    void descend(WeightGradients &gradients, Moments &moments, const Descent &descent) override;

private:
    void pack(int64_t part, int64_t parts) const;

    std::unique_ptr<Model> own_model_;
    const Model *model_;
    WeightTable table_;
    std::vector<std::span<const float>> values_;
    std::vector<std::vector<float>> own_values_;
    std::vector<WeightPacker> packers_;
    std::vector<AlignedBuffer> packed_;
};

} // namespace rnnc::cpu
