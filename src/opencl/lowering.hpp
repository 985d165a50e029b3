// Prints the stages that a cell recorded as the functions that kernels/sliced.cl and tiled.cl call,
// by giving every slot and matrix a place in memory. The input's product is not among them: it is
// taken for all steps beforehand.
#pragma once

#include "opencl/deltas.hpp"
#include "opencl/tiling.hpp"
#include "opencl/weights.hpp"

namespace rnnc::opencl {

// Where one direction's part lies within each row of a buffer.
struct Columns {
    int64_t stride = 0;
    int64_t offset = 0;
};

struct DirectionLayout {
    Columns input;
    Columns output{};
    Columns sums{}; // the input's products
    Columns kept{};
    Temporaries temporaries;
    Columns delta_columns{};
    std::optional<Deltas> deltas{}; // in a training plan
};

struct LoweredPass {
    std::vector<std::string> stage_texts;
    std::vector<ProductShape> stages; // one without a product has no depth
    std::vector<int32_t> table;
    int64_t weight_count = 0; // of the matrices that its steps multiply by
};

LoweredPass lower(const Step &step, Pass pass, const Layer &sizes, int layer, int side,
                  const DirectionLayout &layout, const Weights &weights);

} // namespace rnnc::opencl
