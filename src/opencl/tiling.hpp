// The cost model: how each method covers a product with groups, and what each group then does.
#pragma once

#include "opencl/device.hpp"
#include "opencl/tuning.hpp"

#include <bit>

namespace rnnc::opencl {

struct ProductShape {
    // A product without depth has one empty part.
    int64_t part_depth() const {
        return round_up(divide_up(std::max<int64_t>(depth, 1), most_parts), strip_depth);
    }
    int64_t parts() const { return std::max<int64_t>(divide_up(depth, part_depth()), 1); }
    int64_t part_bits() const { return std::bit_width<uint64_t>(parts() - 1); }
    bool operator==(const ProductShape &) const = default;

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
    int64_t group_rows;
    int64_t row_groups;
    int64_t unit_groups;
    Effort group;
};

Tiling tiling_by(Method method, const Tuning &tuning, ProductShape shape, int64_t rows);

// The text that gives a stage these kernels, once its own functions stand.
std::string stage_kernels_text();

class StageKernels {
public:
    StageKernels(const Device &device, const std::string &source, size_t stage);

    const Kernel &operator[](Method method) const {
        return *kernels_.at(static_cast<size_t>(method));
    }
    Effort effort_of(Method method, ProductShape shape) const {
        return tiling_by(method, (*this)[method].tuning, shape, 1).group;
    }
    // The cheapest whose groups fit into a launch. Sliced has the shortest, and is the last resort.
    Tiling best_tiling(const Capacity &capacity, ProductShape shape, int64_t rows,
                       int64_t directions) const;

private:
    std::array<const Kernel *, method_names.size()> kernels_{};
};

} // namespace rnnc::opencl
