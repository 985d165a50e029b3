// Products that belong to no step: the input's for all steps at once, and those of the gradients.
#pragma once

#include "opencl/tiling.hpp"
#include "opencl/weights.hpp"

namespace rnnc::opencl {

// target[row][unit] = bias[unit] + the sum over k of source[row][k] weights[k][unit]
struct MatrixProduct {
    int64_t rows;
    int64_t units;
    int64_t depth;
    Address source;
    int64_t source_stride;
    int64_t source_step; // from each k to the next, like weight_step
    Address weights;
    int64_t weight_step;
    Address target{};
    int64_t target_stride = 0;
    bool adds = false;                    // to what the target holds
    std::optional<PackedMatrix> packed{}; // has the biases and the scales, if there are any
};

class Multiplier {
public:
    // `format` is that of the weights that it will be given.
    Multiplier(const Device &device, const Weights &weights, const std::string &format);

    void multiply(const Queue &queue, const MatrixProduct &product) const;

private:
    void multiply_piece(const Queue &queue, const MatrixProduct &product, Range depths) const;

    const Weights &weights_;
    StageKernels kernels_;
    // A deeper product is the sum of pieces of this depth. It depends on neither the rows nor the
    // method, so neither changes a result's bits.
    int64_t piece_depth_;
    // A piece of dynamic codes has a scale of its own, so the input's product is cut only where no
    // method could take it whole.
    int64_t packed_piece_depth_;
};

} // namespace rnnc::opencl
