#include "cpu/x64/tiling.hpp"

#include <algorithm>

namespace rnnc::cpu::x64 {
namespace {

// Two units start a multiply-add in each cycle, and each takes four. Eight sums just keep them
// busy, but then any late load is a stall. One row waits for its loads whatever it does.
constexpr double sums_to_hide_latency(int rows) { return rows == 1 ? 8 : 9; }
constexpr int most_vectors = 8;
constexpr int most_sums = 48;
// With fewer instances than this, a graph waits on its own latency.
constexpr double instances_to_hide_latency = 4;

// In vector instructions.
double tile_cost(const VectorUnit &unit, const KernelSpec &spec, int rows, int vectors) {
    if (vectors == 0) return 0;
    double cost = static_cast<double>(spec.graph.nodes().size()) *
                  std::max<double>(rows * vectors, instances_to_hide_latency);
    for (const Product &product : spec.products) {
        if (product.taken) continue;
        const int columns = vectors * static_cast<int>(product.sums.size());
        const int passes = pass_count(unit, product.format, rows, columns);
        const int64_t depth = product.depth != 0 ? product.multiplies() : best_sweep_depth;
        for (int pass = 0; pass < passes; ++pass) {
            const auto sums = static_cast<double>(rows * share_of(columns, pass, passes).size());
            cost += static_cast<double>(depth) * std::max(sums, sums_to_hide_latency(rows));
        }
    }
    return cost;
}

} // namespace

int pass_count(const VectorUnit &unit, const ProductFormat &format, int rows, int columns) {
    // Beside its sums, a pass holds its shorter side's operands and one of the other side's.
    const int registers = unit.registers - (needs_spare_register(unit, format) ? 1 : 0);
    const auto fits = [&](int width) {
        return rows * width + std::min(rows, width) + 1 <= registers;
    };
    constexpr int most_streams = 12;
    int width = most_streams;
    while (!fits(width)) --width;
    return static_cast<int>(divide_up(columns, width));
}

int tile_vectors(const VectorUnit &unit, const KernelSpec &spec, int rows) {
    const auto count = static_cast<int>(spec.vector_count);
    const auto cost = [&](int vectors) {
        const int whole_tiles = count / vectors;
        return whole_tiles * tile_cost(unit, spec, rows, vectors) +
               tile_cost(unit, spec, rows, count % vectors);
    };
    const int sums = std::max(static_cast<int>(spec.sum_starts.size()), 1);
    // A narrower tile is less code, keeps less in cache, and lets threads share more evenly.
    constexpr double least_gain = 1.04;
    int best = 1;
    for (int vectors = 2; vectors <= most_vectors; vectors *= 2)
        if (rows * std::min(vectors, count) * sums <= most_sums &&
            cost(vectors) * least_gain < cost(best))
            best = vectors;
    return best;
}

} // namespace rnnc::cpu::x64
