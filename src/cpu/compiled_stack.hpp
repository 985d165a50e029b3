// A model as the CPU runs it: packed weights, kernels, and the width of every buffer's rows.
// Sizes count floats. How threads share the work is not decided here, but per call (schedule.hpp).
#pragma once

#include "cpu/kernel.hpp"
#include "model/model.hpp"
#include "os/memory.hpp"

namespace rnnc::cpu {

struct CompiledStage {
    float *weights = nullptr;
    int64_t vector_count = 0;
    int64_t vector_grain = 0; // of a thread's share; whole cache lines, and fit for every kernel

    const Kernel *kernel = nullptr;
    // Takes the input's product alone. That needs no state, so with few rows it is worth taking for
    // many steps at once. Null if there is no such product, or no recurrence.
    const Kernel *hoisting_kernel = nullptr;

    // What one row costs for each vector of units, in vector instructions of f32.
    int64_t input_multiplies = 0;
    int64_t other_multiplies = 0;
    int64_t graph_operations = 0;
};

struct CompiledDirection {
    std::vector<CompiledStage> stages;
    bool reverse = false;
    int64_t input_offset = 0; // within a row; the second tower skips the first
    int64_t output_offset = 0;
    int64_t state_offset = 0;         // the strides of all the states before this one
    std::vector<float> initial_state; // one row
};

// What is done to each row of a layer's output once all its units are there.
enum class RowPass { none, close_gap, add_directions, softmax, log_softmax };

struct Normalization {
    std::vector<float> weights;
    std::vector<float> bias;
    float epsilon = 0;
};

struct CompiledLayer {
    Layer sizes;
    Precision precision;
    ProductFormat format;
    RowStrides strides{};
    std::bitset<buffer_count> cold_buffers{}; // as in KernelSpec
    int64_t cell_offset = 0;                  // a row of state is [hidden, cell]
    RowPass row_pass = RowPass::none;
    std::vector<CompiledDirection> directions{};
    int64_t weight_bytes = 0;
};

struct CompiledStack {
    // With a precision for each layer.
    CompiledStack(const Model &model, const KernelFactory &factory,
                  std::span<const Precision> precisions, bool for_training);

    int64_t bytes() const;
    // The weights that are not packed: the embedding, normalizations and initial states.
    void copy_plain_weights(const Model &model);

    int64_t lanes;
    int64_t input_size;
    int64_t output_size;
    bool forward_only;
    std::vector<float> embedding; // [vocabulary, size]
    std::vector<CompiledLayer> layers;
    std::vector<Normalization> normalizations; // for each layer; empty for the other kinds
    int64_t first_head_layer;

    int64_t state_stride_sum = 0;
    int64_t weight_bytes = 0;
    RowStrides widest{}; // over all layers, in whole cache lines
    std::vector<AlignedBuffer> packed_weights;
    std::vector<std::unique_ptr<Kernel>> kernels;
};

} // namespace rnnc::cpu
