// The sizes of tiles for each kind of device, and the cost model that chooses between them.
#pragma once

#include "base/sizes.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

namespace rnnc::opencl {

// These two fix the order of every sum (kernels/product.cl).
inline constexpr int64_t strip_depth = 16;
inline constexpr int64_t most_parts = 16;

// The ways in which one launch takes a product. Stacked is sliced with more rows to a group, which
// reads the weights less often but gives fewer groups.
enum class Method { sliced, stacked, tiled };
inline constexpr std::array method_names{"sliced", "stacked", "tiled"};

struct Tuning {
    int64_t side;        // a group has side x side items
    int64_t tile_each;   // an item of a tiled product has this many rows, and about as many columns
    int64_t sliced_rows; // these three are of a group
    int64_t stacked_rows;
    int64_t sequence_rows;

    int64_t most_resident_bytes; // of weights that a group copies to local memory, if they fit

    // The unit of cost is one multiply-add by every item of a group.
    double load_cost; // of a weight, straight from global memory
    double finish_cost;
    double launch_cost;

    std::optional<Method> only_method{}; // for tests

    int64_t items() const { return side * side; }
};

// clang-format off
//                                        side  tile  sliced  stacked  sequence  resident  load  finish  launch
inline constexpr Tuning gpu_tuning       {  16,    4,      4,      16,        2, 96 << 10,    8,    200,   3500};
inline constexpr Tuning small_gpu_tuning {   8,    4,      4,       8,        2, 96 << 10,    8,    200,   3500};
inline constexpr Tuning cpu_tuning       {  16,    4,      4,      16,        2, 32 << 10,    1,    100,    200};
// clang-format on

struct ProductShape {
    int64_t part_depth() const { return round_up(divide_up(depth, most_parts), strip_depth); }
    int64_t part_bits() const {
        return std::bit_width<uint64_t>(divide_up(depth, part_depth()) - 1);
    }

    int64_t units;
    int64_t gates;
    int64_t depth;
};

// How one launch covers a product.
struct Tiling {
    Method method;
    int64_t row_groups;
    int64_t unit_groups;
    double group_cost;

    double cost(int64_t compute_units, int64_t directions) const {
        return group_cost *
               static_cast<double>(divide_up(row_groups * unit_groups * directions, compute_units));
    }
};

inline Tiling sliced(const Tuning &tuning, ProductShape shape, int64_t rows, int64_t group_rows,
                     double load_cost) {
    return {
        group_rows > tuning.sliced_rows ? Method::stacked : Method::sliced,
        divide_up(rows, group_rows), divide_up(shape.units, tuning.items() >> shape.part_bits()),
        static_cast<double>(shape.part_depth() * shape.gates) *
                (static_cast<double>(group_rows) + load_cost) +
            tuning.finish_cost * static_cast<double>(divide_up(group_rows, tuning.sliced_rows))};
}

inline Tiling tiled(const Tuning &tuning, ProductShape shape, int64_t rows) {
    const int64_t each = tuning.tile_each;
    const int64_t units_each = std::max<int64_t>(each / shape.gates, 1);
    return {Method::tiled, divide_up(rows, tuning.side * each),
            divide_up(shape.units, tuning.side * units_each),
            static_cast<double>(round_up(shape.depth, strip_depth) * each *
                                (units_each * shape.gates + 1)) +
                tuning.finish_cost * static_cast<double>(each)};
}

inline Tiling best_tiling(const Tuning &tuning, int64_t compute_units, ProductShape shape,
                          int64_t rows, int64_t directions) {
    const std::array tilings{sliced(tuning, shape, rows, tuning.sliced_rows, tuning.load_cost),
                             sliced(tuning, shape, rows, tuning.stacked_rows, tuning.load_cost),
                             tiled(tuning, shape, rows)};
    if (tuning.only_method) return tilings.at(static_cast<size_t>(*tuning.only_method));
    return std::ranges::min(
        tilings, {}, [&](const Tiling &tiling) { return tiling.cost(compute_units, directions); });
}

} // namespace rnnc::opencl
