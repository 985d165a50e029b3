#include "cpu/x64/tiling.hpp"

#include "os/memory.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace rnnc::cpu::x64 {
namespace {

// Two units start a multiply-add in each cycle, and each takes four. Eight sums just keep them
// busy, but then any late load is a stall. One row waits for its loads whatever it does.
constexpr int64_t sums_to_hide_latency(int rows) { return rows == 1 ? 8 : 9; }
constexpr int most_streams = 12;
constexpr int longest_run = 16; // of columns that lie side by side, and so are one stream
constexpr int64_t cost_of_a_jump = 8;
constexpr int most_sums = 48;
// Weights past this size come from the L2 cache or beyond, at half the rate.
constexpr int64_t level1_bytes = 32 << 10;
// All the rows pass a tile's block of weights while the next block is fetched, and a core with
// AVX-512 has room for two of these in its L2 cache.
constexpr int64_t largest_block_bytes = 512 << 10;
// A narrower tile is less code, keeps less in cache, and lets threads share more evenly.
constexpr double least_gain_of_width = 1.03;
// One row of a stage that costs less is never shared between threads.
constexpr int64_t least_shared_cost = 1500;
// Of two threads that store to one cache line.
constexpr int64_t cost_of_a_shared_line = 200;

int widest_pass(const VectorUnit &unit, const Product &product, int rows) {
    return takes_long_runs(unit, product, rows) ? longest_run : most_streams;
}

int widest_tile(const VectorUnit &unit, const KernelSpec &spec, int rows) {
    return spec.products.empty() ? most_streams : widest_pass(unit, spec.products.front(), rows);
}

// Costs count vector instructions, of which two start in a cycle.
class TileCosts {
public:
    TileCosts(const VectorUnit &unit, const KernelSpec &spec)
        : unit_(unit), spec_(spec),
          swept_bytes_(spec.weight_floats(spec.hoisted_sums.empty() ? 0 : 1) * float_bytes) {}

    // Of so many vectors, in tiles of this shape.
    int64_t of(int64_t vectors, int rows, int width) {
        return vectors / width * of_tile(rows, width) +
               of_tile(rows, static_cast<int>(vectors % width));
    }

private:
    int64_t of_tile(int rows, int vectors) {
        int64_t &cost = known_.at(rows).at(vectors);
        if (cost != 0 || vectors == 0) return cost;
        // With fewer instances a graph waits on its own latency. The next tile's products hide
        // some.
        cost = std::ssize(spec_.graph.nodes()) *
               std::max(rows * vectors, spec_.products.empty() || unit_.has_matrix_unit ? 4 : 2);
        for (const Product &product : spec_.products)
            if (!product.taken) cost += of_product(product, rows, vectors);
        if (rows > 2 && has_registers_to_spare() &&
            swept_bytes_ * vectors / spec_.vector_count > largest_block_bytes)
            cost += cost / 7;
        return cost;
    }

    int64_t of_product(const Product &product, int rows, int vectors) const {
        const int columns = vectors * static_cast<int>(product.sums.size());
        const int passes = pass_count(unit_, product, rows, columns);
        const int64_t depth = product.depth != 0 ? product.multiplies() : best_sweep_depth;
        const int64_t per_load =
            swept_bytes_ > level1_bytes && product.format.weights == ElementType::f32 ? 2 : 1;
        int64_t cost = 0;
        for (int pass = 0; pass < passes; ++pass) {
            const int64_t width = share_of(columns, pass, passes).size();
            cost += depth * std::max({rows * width, sums_to_hide_latency(rows),
                                      per_load == 1 ? rows + width : per_load * width});
            if (takes_long_runs(unit_, product, rows)) cost += depth * cost_of_a_jump;
            // Loads hide behind the multiplies only while they hit the L1 cache.
            if (rows > 1 && has_registers_to_spare()) cost += depth * (rows + width) / 4;
            if (passes > 1) cost += int64_t{2} * rows * width; // to the stack and back
        }
        return cost;
    }

    // With fewer, a tile that keeps the multipliers busy takes them all, so there is no choice.
    bool has_registers_to_spare() const { return unit_.registers > 16; }

    const VectorUnit &unit_;
    const KernelSpec &spec_;
    int64_t swept_bytes_;
    std::array<std::array<int64_t, longest_run + 1>, tallest_tile + 1> known_{};
};

// The best width for each height, of those that keep to the grain.
Tiling tiling_within(TileCosts &costs, const VectorUnit &unit, const KernelSpec &spec,
                     Range heights, int64_t grain) {
    const int64_t count = spec.vector_count;
    const int64_t sums = std::max<int64_t>(std::ssize(spec.sum_starts), 1);
    Tiling tiling{.grain = grain};
    for (auto rows = static_cast<int>(heights.first); rows < heights.last; ++rows) {
        int &best = tiling.widths.at(rows) = 1;
        for (int width = 2; width <= widest_tile(unit, spec, rows) && width < 2 * count; ++width) {
            // The matrix unit's blocks of columns are powers of two.
            const bool is_allowed =
                unit.has_matrix_unit ? std::has_single_bit<unsigned>(width) : width <= count;
            if (is_allowed && (grain >= count || grain % width == 0) &&
                rows * std::min<int64_t>(width, count) * sums <= most_sums &&
                static_cast<double>(costs.of(count, rows, width)) * least_gain_of_width <
                    static_cast<double>(costs.of(count, rows, best)))
                best = width;
        }
    }
    return tiling;
}

} // namespace

bool takes_long_runs(const VectorUnit &unit, const Product &product, int rows) {
    constexpr int64_t least_jump_bytes = 2 << 10;
    return rows == 1 && unit.bytes() >= cache_line_bytes && product.source_step == 1 &&
           product.column_step * float_bytes >= least_jump_bytes;
}

int pass_count(const VectorUnit &unit, const Product &product, int rows, int columns) {
    // Beside its sums, a pass holds its shorter side's operands and one of the other side's.
    const int registers = unit.registers - (needs_spare_register(unit, product.format) ? 1 : 0);
    const auto fits = [&](int width) {
        return rows * width + std::min(rows, width) + 1 <= registers;
    };
    int width = widest_pass(unit, product, rows);
    while (!fits(width)) --width;
    return static_cast<int>(divide_up(columns, width));
}

// A grain is judged on one thread and on two, which stand for all that share the units.
Tiling choose_tiling(const VectorUnit &unit, const KernelSpec &spec, Range heights) {
    TileCosts costs(unit, spec);
    const int64_t count = spec.vector_count;
    Tiling best = tiling_within(costs, unit, spec, heights,
                                spec.vector_grain != 0 ? spec.vector_grain : count);
    if (unit.has_matrix_unit) return {std::ranges::max(best.widths), best.widths};
    const auto first = static_cast<int>(heights.first);
    if (spec.vector_grain != 0 ||
        costs.of(count, first, best.widths.at(first)) < least_shared_cost * first)
        return best;

    const Tiling free = best;
    double least = INFINITY;
    for (int64_t grain = 1; grain <= std::min<int64_t>(widest_tile(unit, spec, first), count);
         ++grain) {
        const Tiling tiling = tiling_within(costs, unit, spec, heights, grain);
        const int64_t half =
            std::min(share_of(divide_up(count, grain), 0, 2).size() * grain, count);
        double total = 0;
        for (int rows = first; rows < heights.last; ++rows) {
            const auto cost = [&](int64_t vectors) {
                return costs.of(vectors, rows, tiling.widths.at(rows));
            };
            const int64_t shared =
                std::max(cost(half), cost(count - half)) +
                (half * unit.bytes() % cache_line_bytes != 0 ? rows * cost_of_a_shared_line : 0);
            // A frame has one row, and a batch the tallest tiles.
            const int weight = rows == 1 || rows == tallest_tile ? 4 : 1;
            total += static_cast<double>(weight * (cost(count) + 2 * shared)) /
                     static_cast<double>(costs.of(count, rows, free.widths.at(rows)));
        }
        if (total * 1.005 >= least) continue;
        least = total;
        best = tiling;
    }
    return best;
}

} // namespace rnnc::cpu::x64
