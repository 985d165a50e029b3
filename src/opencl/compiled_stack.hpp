// A model as a device runs it: weights, kernels, and the width of every buffer's rows.
#pragma once

#include "opencl/compiled_pass.hpp"
#include "opencl/matrix_product.hpp"
#include "opencl/row_kernels.hpp"

namespace rnnc::opencl {

// A layer's directions write its output side by side. Its result, which the next layer reads, is
// that output after any sum of the directions, softmax or dropout.
struct CompiledLayer {
    int64_t input_width() const { return directions.front().input.stride; }
    int64_t output_width() const { return directions.front().output.stride; }
    int64_t result_width() const { return adds_directions ? output_width() / 2 : output_width(); }
    int64_t kept_width() const { return directions.front().kept.stride; }

    Layer sizes;
    bool adds_directions;
    std::optional<ActivationKind> softmax{};
    std::optional<RowKernels::Normalization> normalization{};
    std::vector<DirectionLayout> directions{}; // as they are when it records, in a training plan
    std::map<Pass, CompiledPass> passes{};     // none, unless it has a step
};

struct CompiledStack {
    CompiledStack(const Queue &queue, const Model &model, Precision precision,
                  const Options &options);

    // How many steps go through all the layers at a time, when nothing is recorded.
    int64_t chunk_steps(int64_t steps, int64_t batch) const;
    // The layer whose output gives a call that returns one step its rows.
    int64_t picked_layer() const { return structure.first_head_layer() - 1; }

    // Queues the input's product and the layer's steps.
    void run_layer(const Queue &queue, int index, Pass pass, const Positions &positions,
                   const PassBuffers &buffers) const;

    const Structure structure;
    const Precision precision;
    const bool recomputes;
    const std::string format;
    const Weights weights;
    const Copier copier;
    const RowKernels row_kernels;
    const Multiplier by_matrix; // by one of the packed matrices
    std::vector<CompiledLayer> layers;

    // Over all layers.
    int64_t widest_sequence = 0;
    int64_t widest_sums = 0;
    int64_t widest_deltas = 0;
    int64_t widest_temporaries = 0; // of a step that does not record
    int64_t widest_kept = 0;
};

} // namespace rnnc::opencl
