#include "cpu/training/trained_stack.hpp"

#include "cpu/training/trainer.hpp"

namespace rnnc::cpu {

TrainedStack::TrainedStack(const Model &model, CompiledStack &stack, const KernelFactory &factory,
                           bool recomputes)
    : stack(stack), recomputes(recomputes), tensors(model), own_stack_(stack), model_(model) {
    TrainingParts parts{KernelCache(factory)};
    for (int index = 0; index < std::ssize(stack.layers); ++index)
        layers.push_back(compile_layer(index, parts));
    kernels_ = std::move(parts.kernels).release();
    packed_weights_ = std::move(parts.packed_weights);
    packings_ = std::move(parts.packings);
    measure();
    run_alone([&](PassThread &thread) { repack(thread); });
}

TrainedLayer TrainedStack::compile_layer(int index, TrainingParts &parts) const {
    TrainedLayer trained{stack.layers[index], {}};
    CompiledLayer &layer = trained.recording;
    // A weight's gradient reads down the positions, so every such stride is an odd number of lines.
    layer.strides[input_buffer] = in_odd_lines(layer.strides[input_buffer]);
    layer.strides[output_buffer] = in_odd_lines(layer.strides[output_buffer]);
    layer.cold_buffers.set(temporary_buffer).set(output_buffer).set(partial_sum_buffer);
    std::vector<Step> steps;
    for (int side = 0; side < layer.sizes.direction_count(); ++side)
        make_room_for(steps.emplace_back(model_.record_step(index, side, Pass::recording)), layer);
    if (int64_t &kept = layer.strides[temporary_buffer]; kept != 0) kept = in_odd_lines(kept);

    for (int side = 0; side < layer.sizes.direction_count(); ++side) {
        auto stage = layer.directions[side].stages.begin();
        for (LoweredStage &lowered :
             compile_step(steps[side], layer, model_.parameters(index, side), parts.kernels)) {
            lowered.stage.weights = stage->weights;
            parts.packings.push_back({std::move(lowered.packer), stage->weights});
            *stage++ = lowered.stage;
        }
        trained.backward.push_back(compile_backward(model_, tensors, index, side, layer,
                                                    Temporaries(steps[side], cache_line_floats),
                                                    parts));
    }
    return trained;
}

void TrainedStack::measure() {
    for (const auto &[layer, backward] : layers) {
        const RowStrides &strides = layer.strides;
        widest_sequence =
            std::max({widest_sequence, strides[input_buffer], strides[output_buffer]});
        widest_kept = std::max(widest_kept, strides[temporary_buffer]);
        for (const BackwardDirection &direction : backward) {
            widest_deltas = std::max(
                {widest_deltas, direction.strides[delta_buffer], strides[partial_sum_buffer]});
            widest_state = std::max(widest_state, direction.strides[last_state_buffer]);
        }
    }
    zeros = AlignedBuffer(std::max(widest_sequence, widest_deltas));
    bytes_ = tensors.element_count() * float_bytes + zeros.bytes();
    for (const AlignedBuffer &packed : packed_weights_) bytes_ += packed.bytes();
    for (const auto &kernel : kernels_) bytes_ += kernel->code_bytes();
}

void TrainedStack::repack(PassThread &thread) {
    if (thread.is_first()) own_stack_.copy_plain_weights(model_);
    for (const auto &[packer, packed] : packings_)
        packer.pack(packed, thread.share(packer.vector_count()));
}

void TrainedStack::write(const Model &model) {
    model_.copy_weights_from(model);
    run_alone([&](PassThread &thread) { repack(thread); });
}

std::unique_ptr<Moments> TrainedStack::create_moments(int64_t arrays) const {
    return std::make_unique<CpuMoments>(arrays * tensors.element_count());
}

StepOutcome TrainedStack::try_step(const Trainer &gradients, const Moments &moments,
                                   const Descent &descent, size_t tensor) const {
    const FloatMode mode;
    return dynamic_cast<const CpuTrainer &>(gradients).gradients().try_step(
        model_, dynamic_cast<const CpuMoments &>(moments), descent, tensor);
}

void TrainedStack::descend(Trainer &gradients, Moments &moments, const Descent &descent) {
    auto &trainer = dynamic_cast<CpuTrainer &>(gradients);
    auto &own_moments = dynamic_cast<CpuMoments &>(moments);
    trainer.run_over_weights([&](PassThread &thread) {
        trainer.gradients().descend(thread, model_, own_moments, descent);
        thread.meet();
        repack(thread);
    });
}

} // namespace rnnc::cpu
