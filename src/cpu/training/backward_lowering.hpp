// Turns a backward step into kernels, and derives the products that the cell left unsaid.
//
// Only the step itself is sequential. It is a recurrence of its own, run against the direction: its
// input is the output's gradient, and its output a row of deltas, which are all that it writes but
// its state. The gradients of the weights and the input are then large products over many
// positions.
#pragma once

#include "cpu/lowering.hpp"
#include "model/tensors.hpp"

namespace rnnc::cpu {

// What the kernels' buffers hold in backward.
inline constexpr Buffer output_gradient_buffer = input_buffer;
inline constexpr Buffer input_gradient_buffer = partial_sum_buffer;
inline constexpr Buffer kept_buffer = temporary_buffer;
inline constexpr Buffer delta_buffer = output_buffer;

// What they hold in a product whose depth counts positions: total += left^T right.
inline constexpr Buffer left_buffer = input_buffer;
inline constexpr Buffer right_buffer = weight_buffer;
inline constexpr Buffer zeros_buffer = temporary_buffer;
inline constexpr Buffer total_buffer = output_buffer;

// The rows of a tensor's gradient are padded, since kernels store whole vectors.
inline int64_t gradient_stride(const Tensor &tensor) {
    return tensor.role == Role::embedding_weights ? tensor.columns : in_whole_lines(tensor.columns);
}

// Adds to the rows of a tensor's gradient that belong to one gate.
struct GradientProduct {
    const Kernel *kernel;
    size_t tensor;
    Range rows;
    int64_t vector_count;
    int64_t delta_offset;
    // What the matrix was multiplied with, in the layer's input or kept values. A vector has none:
    // its gradient is the deltas' sum.
    std::optional<Place> source;
};

struct BackwardDirection {
    // A row of state is the forward one's gradient, then the deltas that the next step multiplies.
    RowStrides strides{};
    std::vector<CompiledStage> stages;
    CompiledStage closing; // takes the last step's deltas to the initial hidden state
    CompiledStage input_gradient;
    std::vector<GradientProduct> products;
    std::optional<int64_t> attention_offset;
};

// Packed weights, and how to fill them again.
struct Packing {
    WeightPacker packer;
    float *packed;
};

// What compiling a training plan adds to.
struct TrainingParts {
    KernelCache kernels;
    std::vector<AlignedBuffer> packed_weights{};
    std::vector<Packing> packings{};
};

// `layer` is the recording one, and `kept` its direction's temporaries.
BackwardDirection compile_backward(const Model &model, const Tensors &tensors, int index, int side,
                                   const CompiledLayer &layer, const Temporaries &kept,
                                   TrainingParts &parts);

} // namespace rnnc::cpu
