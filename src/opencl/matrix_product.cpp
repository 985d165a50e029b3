#include "opencl/matrix_product.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {
namespace {

// The largest power of two that each of these methods takes in one launch.
int64_t deepest_product(const Capacity &capacity, const StageKernels &kernels,
                        std::span<const Method> usable) {
    constexpr double groups_at_once = 8; // which a GPU's compute unit needs to hide its latencies
    int64_t depth = strip_depth * most_parts;
    while (std::ranges::all_of(usable, [&](Method method) {
        const Effort group = kernels.effort_of(method, {1, 1, 2 * depth});
        return capacity.holds({groups_at_once * group.cost, group.turns});
    }))
        depth *= 2;
    return depth;
}

} // namespace

Multiplier::Multiplier(const Device &device, const Weights &weights, const std::string &format)
    : weights_(weights),
      kernels_(device, concat(format, sources::product, sources::matrix_job, stage_kernels_text()),
               0),
      piece_depth_(deepest_product(device.capacity, kernels_, methods)),
      packed_piece_depth_(deepest_product(device.capacity, kernels_, std::array{Method::sliced})) {}

// The gradients' products of a call without steps have no depth. They all add, so nothing is lost.
void Multiplier::multiply(const Queue &queue, const MatrixProduct &product) const {
    const int64_t most = product.packed ? packed_piece_depth_ : piece_depth_;
    for (int64_t first = 0; first < product.depth; first += most)
        multiply_piece(queue, product, {first, std::min(first + most, product.depth)});
}

void Multiplier::multiply_piece(const Queue &queue, const MatrixProduct &product,
                                Range depths) const {
    const ProductShape shape{product.units, 1, depths.size()};
    const bool is_first = depths.first == 0;
    const int64_t biases = product.packed && is_first ? product.packed->biases : weights_.zeros;
    const int64_t code_values = product.packed ? product.packed->code_values : 0;
    // As in kernels/matrix_job.cl.
    std::array<cl_int, 12> sizes{};
    std::ranges::copy(std::array{product.rows, product.units, shape.depth, shape.part_depth(),
                                 shape.part_bits(), product.source_stride, product.source_step,
                                 product.weight_step, product.target_stride, biases, code_values,
                                 int64_t{product.adds || !is_first}},
                      sizes.begin());
    const Tiling tiling = kernels_.best_tiling(queue.device.capacity, shape, product.rows, 1);
    queue.spread(kernels_[tiling.method], {tiling.row_groups, tiling.unit_groups, 1},
                 tiling.group.cost, product.source + depths.first * product.source_step,
                 product.weights + depths.first * product.weight_step, product.target,
                 weights_.numbers.memory(), sizes);
}

} // namespace rnnc::opencl
