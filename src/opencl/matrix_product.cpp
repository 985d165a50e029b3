#include "opencl/matrix_product.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {

Multiplier::Multiplier(const Device &device, const Weights &weights, const std::string &format)
    : weights_(weights), kernels_(device,
                                  concat(format, define("MOST_GATES", 1), sources::product,
                                         sources::matrix_job, stage_kernels_text()),
                                  0) {}

void Multiplier::multiply(const Queue &queue, const MatrixProduct &product) const {
    if (product.depth == 0)
        return; // the gradients' products of a call without steps, which all add
    const ProductShape shape{product.units, 1, product.depth};
    const PackedMatrix packed =
        product.packed != nullptr ? *product.packed : PackedMatrix{.biases = weights_.zeros};
    // As in kernels/matrix_job.cl.
    std::array<cl_int, 12> sizes{};
    std::ranges::copy(std::array{product.rows, product.units, product.depth, shape.part_depth(),
                                 shape.part_bits(), product.source_stride, product.source_step,
                                 product.weight_step, product.target_stride, packed.biases,
                                 packed.code_values, int64_t{product.adds}},
                      sizes.begin());
    const Tiling tiling =
        best_tiling(queue.device.tuning, queue.device.compute_units, shape, product.rows, 1);
    queue.launch(kernels_[tiling.method], {tiling.row_groups, tiling.unit_groups, 1},
                 product.source, product.weights, product.target, weights_.numbers.memory(), sizes);
}

} // namespace rnnc::opencl
