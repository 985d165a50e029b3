// One thread's part in differentiating a tape, from the last layer down to the first.
#pragma once

#include "cpu/training/gradients.hpp"
#include "cpu/training/pass.hpp"

namespace rnnc::cpu {

class BackwardPass : PassBase {
public:
    BackwardPass(const PassJob &job, PassThread &thread, const BackwardCall &call,
                 const Gradients &gradients, CallGradients &found)
        : PassBase(job, thread), call_(call), gradients_(gradients), found_(found),
          above_(scratch_.sequences[0]), below_(scratch_.sequences[1]) {}

    void run();

private:
    void load_output_gradient() const;
    void unpick(int64_t index);
    void scatter_to_embedding() const;
    void undo_normalization(int64_t index);
    void run_direction(int64_t index, int side);
    void run_segment(int64_t index, int side, const Segment &segment);
    void recompute(int64_t index, int side, const Segment &segment);
    void store_input_gradient() const;

    // backward_products.cpp: all that follows from a segment's deltas.
    void take_products(int64_t index, int side, const Segment &segment, const Buffers &buffers);
    void add_to_gradient(const GradientProduct &product, Range rows, const Buffers &forward,
                         const Buffers &backward, int64_t positions) const;
    void add_to_attention_gradient(int64_t index, const Segment &segment, const float *parts,
                                   int64_t stride) const;

    // backward_states.cpp: the two ends of a direction.
    StateCopies gradient_states(int64_t index, int side) const;
    void load_final_gradients(int64_t index, int side) const;
    void store_initial_gradients(int64_t index, int side);

    const BackwardCall &call_;
    const Gradients &gradients_;
    CallGradients &found_;
    float *above_; // the gradient of the current layer's output
    float *below_; // and of its input
};

} // namespace rnnc::cpu
