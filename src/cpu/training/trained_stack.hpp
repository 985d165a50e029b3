// What a training plan has beyond its CompiledStack: kernels that record and that differentiate,
// and the weights in the model's own layout, from which every packed copy is made.
#pragma once

#include "cpu/training/backward_lowering.hpp"
#include "runtime/training_backend.hpp"

namespace rnnc::cpu {

class PassThread;

struct TrainedLayer {
    // The stack's own layer and packed weights, with the strides and kernels that record.
    CompiledLayer recording;
    std::vector<BackwardDirection> backward;
};

class TrainedStack final : public TrainedWeights {
public:
    TrainedStack(const Model &model, CompiledStack &stack, const KernelFactory &factory,
                 bool recomputes);

    const Model &design() const override { return model_; }
    void read(Model &model) const override { model.copy_weights_from(model_); }
    void write(const Model &model) override;
    std::unique_ptr<Moments> create_moments(int64_t arrays) const override;
    StepOutcome try_step(const Trainer &gradients, const Moments &moments, const Descent &descent,
                         size_t tensor) const override;
    void descend(Trainer &gradients, Moments &moments, const Descent &descent) override;

    int64_t bytes() const { return bytes_; }

    const CompiledStack &stack;
    const bool recomputes;
    const Tensors tensors;
    std::vector<TrainedLayer> layers;

    // Over all layers.
    int64_t widest_sequence = 0;
    int64_t widest_kept = 0;
    int64_t widest_deltas = 0; // or hoisted sums, which lie where the deltas will
    int64_t widest_state = 0;
    AlignedBuffer zeros; // as wide as any row of a gradient

private:
    TrainedLayer compile_layer(int index, TrainingParts &parts) const;
    void measure();
    void repack(PassThread &thread);

    CompiledStack &own_stack_;
    Model model_;
    std::vector<std::unique_ptr<Kernel>> kernels_;
    std::vector<AlignedBuffer> packed_weights_;
    std::vector<Packing> packings_;
    int64_t bytes_ = 0;
};

} // namespace rnnc::cpu
