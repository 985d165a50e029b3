#include "cpu/x64/vector_kernel.hpp"

#include "base/text.hpp"
#include "cpu/x64/emitters.hpp"
#include "os/code.hpp"

#include <atomic>
#include <cstdio>
#include <numeric>

namespace rnnc::cpu::x64 {
namespace {

void dump_code(const uint8_t *code, std::span<const Symbol> symbols) {
    static std::atomic<int> kernels_dumped{0};
    const int number = kernels_dumped++;
    // Not a stream, which would bring 300 KB of the C++ library into the packages.
    for (const Symbol &symbol : symbols) {
        std::FILE *file = std::fopen(concat(symbol.name, ".", number, ".bin").c_str(), "wb");
        if (file == nullptr) continue;
        std::fwrite(code + symbol.offset, 1, symbol.size, file);
        std::fclose(file);
    }
}

} // namespace

void inspect(const uint8_t *code, std::span<const Symbol> symbols, Inspection inspection) {
    if (inspection.dump) dump_code(code, symbols);
    if (!inspection.perf_map) return;
    for (const Symbol &symbol : symbols)
        name_for_profiler(code + symbol.offset, symbol.size, symbol.name);
}

VectorKernel::VectorKernel(const VectorUnit &unit, const KernelSpec &spec, const std::string &name,
                           Inspection inspection)
    : code_(unit), goes_row_by_row_(spec.known_rows == 1) {
    std::vector<Symbol> symbols;
    Range heights{1, tallest_tile + 1};
    if (spec.known_rows != 0) {
        const int64_t tiles = divide_up(spec.known_rows, tallest_tile);
        heights = {spec.known_rows / tiles, divide_up(spec.known_rows, tiles) + 1};
    }
    const Tiling tiling = choose_tiling(unit, spec, heights);
    grain_ = tiling.grain;
    for (auto rows = static_cast<int>(heights.first); rows < heights.last; ++rows) {
        const int vectors = tiling.widths.at(rows);
        const size_t start = code_.begin_function();
        emit_tile_walk(code_, spec, rows, vectors);
        symbols.push_back(
            {concat("rnn_", unit.name, "_", name, "_rows", rows), start, code_.getSize() - start});
        entries_.at(rows).vectors = vectors;
    }
    code_.emit_constant_pool();
    code_.readyRE();
    for (int64_t rows = heights.first; rows < heights.last; ++rows)
        entries_.at(rows).function =
            code_.function_at<WalkFunction>(symbols[rows - heights.first].offset);
    inspect(code_.getCode(), symbols, inspection);
}

inline void VectorKernel::walk(const Sweep &sweep, int64_t height, Range rows, Range vectors,
                               bool backward, Steps steps) const {
    const auto [function, width] = entries_[height];
    // In 32 bits, since a longer division takes as long as a small kernel on older cores.
    const int64_t last_tile =
        vectors.last - 1 - static_cast<uint32_t>(vectors.last - 1) % static_cast<uint32_t>(width);
    Walk walk{rows.first,
              rows.last,
              backward ? last_tile : vectors.first,
              backward ? -width : width,
              backward ? vectors.first - width : last_tile + width,
              steps,
              0,
              0,
              0,
              0};
    function(&sweep, &walk);
}

void VectorKernel::run(const Sweep &sweep) const {
    if (goes_row_by_row_) return walk(sweep, 1, {0, sweep.rows}, sweep.vectors, sweep.backward);
    if (sweep.rows <= tallest_tile)
        return walk(sweep, sweep.rows, {0, sweep.rows}, sweep.vectors, sweep.backward);

    // Tiles of two nearly equal heights, since a short one left over would run at half speed.
    const int64_t tiles = divide_up(sweep.rows, tallest_tile);
    const int64_t height = sweep.rows / tiles;
    const int64_t taller_rows = sweep.rows % tiles * (height + 1);
    if (taller_rows == 0) return walk(sweep, height, {0, sweep.rows}, sweep.vectors, false);
    // All the rows pass a block of weights while it is in cache.
    const int64_t block = vector_grain_for(sweep.rows);
    for (int64_t first = sweep.vectors.first; first < sweep.vectors.last; first += block) {
        const Range vectors{first, std::min(first + block, sweep.vectors.last)};
        walk(sweep, height + 1, {0, taller_rows}, vectors, false);
        walk(sweep, height, {taller_rows, sweep.rows}, vectors, false);
    }
}

void VectorKernel::run_steps(Sweep &sweep, Steps steps) const {
    static_assert(max_looped_rows <= tallest_tile);
    walk(sweep, sweep.rows, {0, sweep.rows}, sweep.vectors, false, steps);
}

int64_t VectorKernel::vector_grain_for(int64_t rows) const {
    const int64_t tiles = divide_up(rows, tallest_tile);
    return std::lcm(entries_[rows / tiles].vectors, entries_[divide_up(rows, tiles)].vectors);
}

} // namespace rnnc::cpu::x64
