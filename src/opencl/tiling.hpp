// The cost model: how each method covers a product with groups, and what each group then does.
#pragma once

#include "opencl/capacity.hpp"
#include "opencl/tuning.hpp"

#include <bit>

namespace rnnc::opencl {

struct ProductShape {
    int64_t part_depth() const { return round_up(divide_up(depth, most_parts), strip_depth); }
    int64_t part_bits() const {
        return std::bit_width<uint64_t>(divide_up(depth, part_depth()) - 1);
    }

    int64_t units;
    int64_t gates;
    int64_t depth;
};

struct Tiling {
    double cost(int64_t compute_units, int64_t directions) const {
        return group.cost *
               static_cast<double>(divide_up(row_groups * unit_groups * directions, compute_units));
    }

    Method method;
    int64_t row_groups;
    int64_t unit_groups;
    Effort group;
};

Tiling tiling_by(Method method, const Tuning &tuning, ProductShape shape, int64_t rows);
// One step of kernels/sequence.cl, where a group takes all the units of its rows in turn.
Tiling tiling_in_sequence(const Tuning &tuning, ProductShape shape, int64_t rows, bool is_resident);

} // namespace rnnc::opencl
