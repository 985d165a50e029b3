#include "cpu/x64/tiling.hpp"

#include <algorithm>

namespace rnnc::cpu::x64 {
namespace {

// Two units start a multiply-add in each cycle, and each takes four. Eight sums would just keep
// them busy, but then any late load is a stall.
constexpr double sums_to_hide_latency = 9;
constexpr int most_vectors = 8;
constexpr int most_sums = 36;

// Per vector of units and per k, in half cycles.
double tile_cost(const VectorUnit &unit, int rows, int vectors, int gates) {
    const int columns = vectors * gates;
    const int passes = pass_count(unit, rows, columns);
    double cost = 0;
    for (int pass = 0; pass < passes; ++pass) {
        const auto width = static_cast<double>(share_of(columns, pass, passes).size());
        cost += std::max(rows * width, sums_to_hide_latency);
    }
    return cost / vectors;
}

} // namespace

int pass_count(const VectorUnit &unit, int rows, int columns) {
    // Beside its sums, a pass holds its shorter side's operands and one of the other side's.
    const auto fits = [&](int width) {
        return rows * width + std::min(rows, width) + 1 <= unit.registers;
    };
    constexpr int most_streams = 12;
    int width = most_streams;
    while (!fits(width)) --width;
    return static_cast<int>(divide_up(columns, width));
}

int tile_vectors(const VectorUnit &unit, const KernelSpec &spec, int rows) {
    const int gates =
        spec.products.empty() ? 1 : static_cast<int>(spec.products.back().sums.size());
    int best = 1;
    // A narrower tile keeps less in cache and lets threads share more evenly, so it wins a tie.
    for (int vectors = 2; vectors <= most_vectors && rows * vectors * gates <= most_sums;
         vectors *= 2)
        if (tile_cost(unit, rows, vectors, gates) * 1.03 < tile_cost(unit, rows, best, gates))
            best = vectors;
    return best;
}

} // namespace rnnc::cpu::x64
