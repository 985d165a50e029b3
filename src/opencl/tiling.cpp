#include "opencl/tiling.hpp"

#include "opencl/sources.hpp"

namespace rnnc::opencl {
namespace {

// Of the rows of a sliced group, so many are finished at a time.
int64_t turn_rows_of(const Tuning &tuning, ProductShape shape, int64_t rows) {
    return shape.gates == 1 ? rows : tuning.sliced_rows;
}

// Loop for loop as in kernels/sliced.cl.
int64_t sliced_turns(const Tuning &tuning, ProductShape shape, int64_t rows) {
    const int64_t parts = int64_t{1} << shape.part_bits();
    const int64_t turn_rows = turn_rows_of(tuning, shape, rows);
    const int64_t start =
        loop_turns(divide_up(shape.depth * rows, tuning.items())) + loop_turns(rows * shape.gates);
    const int64_t strip =
        tuning.reads_ahead
            ? 1 + loop_turns(shape.gates * strip_depth) +
                  2 * loop_turns(rows * most_parts * strip_depth / tuning.items()) +
                  loop_turns(rows * strip_depth / 4, loop_turns(4 * shape.gates))
            : 1 + loop_turns(divide_up(parts * strip_depth, tuning.items()), loop_turns(rows)) +
                  loop_turns(strip_depth, loop_turns(shape.gates, loop_turns(rows)));
    const int64_t finish =
        1 + loop_turns(turn_rows * shape.gates) +
        loop_turns(divide_up(turn_rows, parts), loop_turns(parts + 1, loop_turns(shape.gates))) +
        loop_turns(rows * shape.gates);
    return start + shape.part_depth() / strip_depth * strip + divide_up(rows, turn_rows) * finish;
}

// Loop for loop as in kernels/tiled.cl.
int64_t tiled_turns(const Tuning &tuning, ProductShape shape, int64_t units_each) {
    const int64_t rows = tuning.tile_each;
    const int64_t columns = units_each * shape.gates;
    const int64_t read = loop_turns(strip_depth * rows / tuning.side) +
                         loop_turns(strip_depth * columns / tuning.side);
    const int64_t start = loop_turns(rows, loop_turns(divide_up(shape.depth, tuning.side))) +
                          loop_turns(rows * columns) + read;
    const int64_t strip = 1 + 2 * read + loop_turns(strip_depth, loop_turns(rows * columns)) +
                          loop_turns(rows * columns);
    const int64_t finish = loop_turns(columns, loop_turns(rows)) +
                           loop_turns(rows * units_each, loop_turns(shape.gates));
    return start + divide_up(std::max<int64_t>(shape.depth, 1), strip_depth) * strip + finish;
}

Tiling sliced(Method method, const Tuning &tuning, ProductShape shape, int64_t rows) {
    const int64_t group_rows = method == Method::sliced ? tuning.sliced_rows : tuning.stacked_rows;
    const double cost =
        static_cast<double>(shape.part_depth() * shape.gates) *
            (static_cast<double>(group_rows) + tuning.load_cost) +
        tuning.finish_cost * static_cast<double>(divide_up(group_rows, tuning.sliced_rows));
    return {method,
            group_rows,
            divide_up(rows, group_rows),
            divide_up(shape.units, tuning.items() >> shape.part_bits()),
            {cost, sliced_turns(tuning, shape, group_rows)}};
}

Tiling tiled(const Tuning &tuning, ProductShape shape, int64_t rows) {
    const int64_t each = tuning.tile_each;
    const int64_t units_each = std::max<int64_t>(each / shape.gates, 1);
    const double cost = static_cast<double>(round_up(shape.depth, strip_depth) * each *
                                            (units_each * shape.gates + 1)) +
                        tuning.finish_cost * static_cast<double>(each);
    return {Method::tiled,
            tuning.side * each,
            divide_up(rows, tuning.side * each),
            divide_up(shape.units, tuning.side * units_each),
            {cost, tiled_turns(tuning, shape, units_each)}};
}

} // namespace

Tiling tiling_by(Method method, const Tuning &tuning, ProductShape shape, int64_t rows) {
    return method == Method::tiled ? tiled(tuning, shape, rows)
                                   : sliced(method, tuning, shape, rows);
}

std::string stage_kernels_text() {
    return concat(define("NAME", "STAGE(sliced)"), define("ROWS", "SLICED_ROWS"), sources::sliced,
                  define("NAME", "STAGE(stacked)"), define("ROWS", "STACKED_ROWS"), sources::sliced,
                  sources::tiled);
}

StageKernels::StageKernels(const Device &device, const std::string &source, size_t stage) {
    std::ranges::transform(method_names, kernels_.begin(), [&](const char *method) {
        return &device.kernel(source, concat(method, "_", stage));
    });
}

Tiling StageKernels::best_tiling(const Capacity &capacity, ProductShape shape, int64_t rows,
                                 int64_t directions) const {
    Tiling best = tiling_by(Method::sliced, (*this)[Method::sliced].tuning, shape, rows);
    for (const Method method : {Method::stacked, Method::tiled}) {
        const Tuning &tuning = (*this)[method].tuning;
        const Tiling other = tiling_by(method, tuning, shape, rows);
        const bool is_better =
            tuning.only_method
                ? method == *tuning.only_method && other.group.turns <= capacity.most.turns
                : capacity.holds(other.group) && other.cost(capacity.compute_units, directions) <
                                                     best.cost(capacity.compute_units, directions);
        if (is_better) best = other;
    }
    return best;
}

} // namespace rnnc::opencl
