#include "cpu/portable/kernels.hpp"

#include "cpu/portable/block_program.hpp"
#include "cpu/row_encoder.hpp"
#include "os/vector_features.hpp"

#include <algorithm>

namespace rnnc::cpu::portable {
namespace {

class StaticKernel final : public Kernel {
public:
    StaticKernel(const KernelSpec &spec, std::span<const Piece> pieces, const Routines &routines)
        : program_(spec, pieces, false, routines), lanes_(routines.lanes),
          unit_count_(static_cast<Size>(spec.vector_count) * lanes_ -
                      (spec.last_lanes != 0 ? lanes_ - spec.last_lanes : 0)),
          grain_(spec.vector_grain != 0 ? spec.vector_grain : cache_line_floats / lanes_) {
        if (!spec.hoisted_sums.empty())
            hoisted_program_ = std::make_unique<BlockProgram>(spec, pieces, true, routines);
        for (int buffer = 0; buffer < buffer_count; ++buffer) {
            if (const auto stride = static_cast<Size>(spec.row_strides[buffer]))
                row_strides_.push_back({buffer, stride});
            if (const auto stride = static_cast<Size>(spec.step_strides[buffer]))
                step_strides_.push_back({buffer, stride});
        }
    }

    void run(const Sweep &sweep) const override { run_repeatedly(sweep, {1, 0}); }
    void run_steps(Sweep &sweep, Steps steps) const override { run_repeatedly(sweep, steps); }

    int64_t vector_grain() const override { return grain_; }
    int64_t code_bytes() const override {
        return program_.bytes() + (hoisted_program_ ? hoisted_program_->bytes() : 0);
    }

private:
    struct Stride {
        int buffer;
        Size floats;
    };
    using Strides = SmallVector<Stride, buffer_count>;

    // Some rows that passes of one height take.
    struct Band {
        Size rows;
        Size height;
        Size block_rows;
    };

    static void advance(Block &block, const Strides &strides, Size count) {
        for (const auto [buffer, floats] : strides)
            if (block.buffers[buffer] != nullptr) block.buffers[buffer] += count * floats;
    }

    // Of two nearly equal heights, since a short pass left over would run at half speed.
    static std::array<Band, 2> bands_of(Size rows, const BlockProgram &program) {
        const auto all = static_cast<uint32_t>(rows); // a longer division is slow on older cores
        const auto tallest = static_cast<uint32_t>(program.tallest());
        const uint32_t passes = (all + tallest - 1) / tallest;
        const auto band = [&](uint32_t count, uint32_t height) {
            const uint32_t most = static_cast<uint32_t>(program.most_rows()) / height;
            return Band{static_cast<Size>(count * height), static_cast<Size>(height),
                        static_cast<Size>(most * height)};
        };
        return {band(all % passes, all / passes + 1), band(passes - all % passes, all / passes)};
    }

    void run_repeatedly(const Sweep &sweep, Steps steps) const {
        const BlockProgram &program =
            sweep.hoisted && hoisted_program_ ? *hoisted_program_ : program_;
        alignas(cache_line_bytes) std::array<float, strip_memory_floats>
            strips;  // NOLINT(*-member-init)
        Block block; // NOLINT(*-member-init): this is hot
        std::ranges::copy(sweep.buffers, block.buffers);
        block.depth = static_cast<Size>(sweep.depth);
        const auto rows = static_cast<Size>(sweep.rows);
        const auto first = static_cast<Size>(sweep.vectors.first);
        const auto last = static_cast<Size>(sweep.vectors.last);
        const Size width = program.most_vectors();
        const bool is_one_pass_tall = rows <= program.tallest();
        const std::array bands = is_one_pass_tall ? std::array<Band, 2>{} : bands_of(rows, program);

        const auto run_vectors = [&](Size vector) {
            const Size vectors = std::min(width, last - vector);
            block.first_unit = vector * lanes_;
            block.last_unit = (vector + vectors) * lanes_;
            block.last_stored_unit = std::min(block.last_unit, unit_count_);
            if (is_one_pass_tall) {
                block.rows = rows;
                return program.run(block, rows, vector, vectors, strips.data());
            }
            // All the rows pass these weights while they are in cache.
            for (const auto [count, height, block_rows] : bands) {
                for (Size left = count; left > 0; left -= block_rows) {
                    block.rows = std::min(left, block_rows);
                    program.run(block, height, vector, vectors, strips.data());
                    advance(block, row_strides_, block.rows);
                }
            }
            advance(block, row_strides_, -rows);
        };

        const bool backward = sweep.backward && last - first > width;
        const Size start = backward ? last - 1 - (last - 1 - first) % width : first;
        for (;;) {
            for (Size vector = start; vector >= first && vector < last;
                 vector += backward ? -width : width)
                run_vectors(vector);
            if (--steps.count <= 0) return;
            advance(block, step_strides_, static_cast<Size>(steps.rows_apart));
            std::swap(block.buffers[last_state_buffer], block.buffers[next_state_buffer]);
        }
    }

    BlockProgram program_;
    std::unique_ptr<BlockProgram> hoisted_program_;
    Size lanes_;
    Size unit_count_; // that are stored
    int64_t grain_;
    Strides row_strides_;  // of the buffers that have one
    Strides step_strides_; // likewise
};

class Kernels final : public KernelFactory {
public:
    explicit Kernels(const Routines &routines) : routines_(routines) {}

    int64_t lanes() const override { return routines_.lanes; }
    RowEncoder *row_encoder() const override { return encode_rows; }
    PlaneCopier *copier_for(const Plane &plane) const override {
        return routines_.copier_for(plane);
    }

    ProductFormat format_for(Precision precision) const override {
        if (has_dots_for(precision)) return {ElementType::s8, ElementType::s8};
        return KernelFactory::format_for(precision);
    }

    int64_t least_bytes_that_gain(Precision precision) const override {
        if (has_dots_for(precision)) return 64 << 10;
        return is_integer(weight_type(precision)) && routines_.multiplies_pairs ? 192 << 10
                                                                                : INT64_MAX;
    }

    std::unique_ptr<Kernel> create(const KernelSpec &spec,
                                   const std::string & /*name*/) const override {
        std::vector<int> stored;
        for (const GraphStore &store : spec.stores) stored.push_back(store.node);
        return std::make_unique<StaticKernel>(spec, cover(spec.graph, stored), routines_);
    }

private:
    bool has_dots_for(Precision precision) const {
        return weight_type(precision) == ElementType::s8 && routines_.s8_by_s8 != nullptr;
    }

    Routines routines_;
};

Routines routines_for(Vectors vectors) {
    Routines routines = baseline_routines;
    if (vectors == Vectors::baseline) return routines;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) routines = avx2_routines;
#elif defined(__aarch64__)
    if (has_neon_dot_products()) {
        routines.name = "neon with dot products";
        routines.s8_by_s8 = &neon_dot_passes;
    }
#endif
    return routines;
}

} // namespace

std::unique_ptr<KernelFactory> create_kernels(Vectors vectors) {
    return std::make_unique<Kernels>(routines_for(vectors));
}

const char *name_of(Vectors vectors) { return routines_for(vectors).name; }

} // namespace rnnc::cpu::portable
