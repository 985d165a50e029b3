#include "cpu/x64/kernels.hpp"

#include "cpu/x64/inspection.hpp"
#include "cpu/x64/row_encoders.hpp"
#include "cpu/x64/tile_emitter.hpp"
#include "cpu/x64/weight_encoder.hpp"

namespace rnnc::cpu::x64 {
namespace {

// One function for each height of tile.
class GeneratedKernel final : public Kernel {
public:
    GeneratedKernel(const VectorUnit &unit, const KernelSpec &spec, const std::string &name,
                    Inspection inspection)
        : code_(unit) {
        std::vector<Symbol> symbols;
        code_.int3(); // Clang's UBSan reads the bytes before a function that is called by pointer
        for (int rows = 1; rows <= tallest_tile; ++rows) {
            const int vectors = tile_vectors(unit, spec, rows);
            code_.align(64);
            const size_t start = code_.getSize();
            emit_tile_walk(code_, spec, rows, vectors);
            symbols.push_back({concat("rnn_", unit.name, "_", name, "_rows", rows), start,
                               code_.getSize() - start});
            entries_.at(rows).vectors = vectors;
        }
        code_.emit_constant_pool();
        code_.readyRE();
        for (int rows = 1; rows <= tallest_tile; ++rows)
            entries_.at(rows).function = reinterpret_cast<WalkFunction *>(
                const_cast<uint8_t *>(code_.getCode()) + symbols[rows - 1].offset);
        if (inspection.dump) dump_code(code_.getCode(), symbols);
        if (inspection.perf_map) add_to_perf_map(code_.getCode(), symbols);
    }

    void run(const Sweep &sweep) const override {
        if (sweep.rows <= tallest_tile)
            return walk(sweep, sweep.rows, {0, sweep.rows}, sweep.vectors, sweep.backward);

        // Tiles of two nearly equal heights, since a short one left over would run at half speed.
        const int64_t tiles = divide_up(sweep.rows, tallest_tile);
        const int64_t height = sweep.rows / tiles;
        const int64_t taller_rows = sweep.rows % tiles * (height + 1);
        if (taller_rows == 0) return walk(sweep, height, {0, sweep.rows}, sweep.vectors, false);
        // All the rows pass a block of weights while it is in cache.
        const int64_t block = std::max(entries_[height].vectors, entries_[height + 1].vectors);
        for (int64_t first = sweep.vectors.first; first < sweep.vectors.last; first += block) {
            const Range vectors{first, std::min(first + block, sweep.vectors.last)};
            walk(sweep, height + 1, {0, taller_rows}, vectors, false);
            walk(sweep, height, {taller_rows, sweep.rows}, vectors, false);
        }
    }

    void run_steps(Sweep sweep, Steps steps) const override {
        static_assert(max_looped_rows <= tallest_tile);
        walk(sweep, sweep.rows, {0, sweep.rows}, sweep.vectors, false, steps);
    }

    int64_t vector_grain() const override {
        return std::ranges::max(entries_, {}, &Entry::vectors).vectors;
    }
    int64_t code_bytes() const override { return static_cast<int64_t>(code_.getSize()); }

private:
    struct Entry {
        WalkFunction *function = nullptr;
        int64_t vectors = 0;
    };

    void walk(const Sweep &sweep, int64_t height, Range rows, Range vectors, bool backward,
              Steps steps = {1, 0}) const {
        const auto [function, width] = entries_[height];
        const int64_t last_tile = (vectors.last - 1) & -width;
        Walk walk{rows.first,
                  rows.last,
                  backward ? last_tile : vectors.first,
                  backward ? -width : width,
                  backward ? vectors.first - width : last_tile + width,
                  steps,
                  0,
                  0,
                  0};
        function(&sweep, &walk);
    }

    Assembler code_;
    std::array<Entry, tallest_tile + 1> entries_{}; // by height
};

class Kernels final : public KernelFactory {
public:
    Kernels(const VectorUnit &unit, Inspection inspection) : unit_(unit), inspection_(inspection) {}

    int64_t lanes() const override { return unit_.lanes; }
    RowEncoder *row_encoder() const override {
        return unit_.has_masks ? encode_rows_with_avx512 : encode_rows_with_avx2;
    }
    WeightEncoder *weight_encoder() const override { return encode_weights_with_avx2; }

    ProductFormat format_for(Precision precision) const override {
        const ElementType weights = weight_type(precision);
        if (weights == ElementType::bf16 && unit_.has_bf16_dots) return {weights, weights};
        if (weights == ElementType::s8 && unit_.has_integer_dots) return {ElementType::u8, weights};
        return KernelFactory::format_for(precision);
    }

    int64_t least_bytes_that_gain(Precision precision) const override {
        const bool needs_two_instructions =
            is_integer(weight_type(precision)) && !unit_.has_integer_dots;
        return (needs_two_instructions ? 192 : 64) << 10;
    }

    std::unique_ptr<Kernel> create(const KernelSpec &spec, const std::string &name) const override {
        try {
            return std::make_unique<GeneratedKernel>(unit_, spec, name, inspection_);
        } catch (const Xbyak::Error &error) {
            if (error == Xbyak::ERR_CANT_PROTECT) throw ExecutionRefused();
            if (error == Xbyak::ERR_CANT_ALLOC) throw std::bad_alloc();
            throw;
        }
    }

private:
    VectorUnit unit_;
    Inspection inspection_;
};

} // namespace

// Not Xbyak's own query, which throws on some AMD processors.
Isa widest_isa() {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::portable;
    return __builtin_cpu_supports("avx512bw") ? Isa::avx512 : Isa::avx2;
}

std::unique_ptr<KernelFactory> create_kernels(Isa isa, Inspection inspection) {
    VectorUnit unit = isa == Isa::avx512 ? avx512_unit : avx2_unit;
    if (isa == Isa::avx512) {
        unit.has_integer_dots = __builtin_cpu_supports("avx512vnni");
        unit.has_bf16_dots = __builtin_cpu_supports("avx512bf16");
    } else {
        unit.has_integer_dots = __builtin_cpu_supports("avxvnni");
    }
    return std::make_unique<Kernels>(unit, inspection);
}

} // namespace rnnc::cpu::x64
