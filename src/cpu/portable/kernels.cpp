#include "cpu/portable/kernels.hpp"

#include "cpu/portable/block_program.hpp"
#include "cpu/row_encoder.hpp"
#include "os/vector_features.hpp"

#include <algorithm>

namespace rnnc::cpu::portable {
namespace {

// Some rows that passes of one height take.
struct Band {
    Size rows;
    Size height;
    Size block_rows;
};

// Of two nearly equal heights, since a short pass left over would run at half speed.
std::array<Band, 2> bands_of(Size rows, const BlockProgram &program) {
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

class StaticKernel final : public Kernel {
public:
    StaticKernel(const KernelSpec &spec, std::span<const Piece> pieces, const Routines &routines)
        : program_(spec, pieces, false, routines), lanes_(routines.lanes),
          unit_count_(static_cast<Size>(spec.vector_count) * lanes_ -
                      (spec.last_lanes != 0 ? lanes_ - spec.last_lanes : 0)),
          grain_(spec.vector_grain != 0 ? spec.vector_grain : cache_line_floats / lanes_),
          row_strides_(spec.row_strides), step_strides_(spec.step_strides) {
        if (!spec.hoisted_sums.empty())
            hoisted_program_ = std::make_unique<BlockProgram>(spec, pieces, true, routines);
    }

    void run(const Sweep &sweep) const override {
        const BlockProgram &program = program_for(sweep);
        Cursor cursor(*this, program, sweep);
        const auto rows = static_cast<Size>(sweep.rows);
        if (rows <= program.tallest())
            return for_each_block_of_units(sweep, program, [&](Size first, Size vectors) {
                program.run(cursor.block_at(0, rows, first, vectors), rows, first, vectors);
            });

        // All the rows pass a block's weights while they are in cache.
        const std::array bands = bands_of(rows, program);
        for_each_block_of_units(sweep, program, [&](Size first, Size vectors) {
            for (Size row = 0; const auto [count, height, block_rows] : bands)
                for (const Size end = row + count; row < end; row = std::min(row + block_rows, end))
                    program.run(
                        cursor.block_at(row, std::min(block_rows, end - row), first, vectors),
                        height, first, vectors);
        });
    }

    // A tiny cell is one block, which then only moves on.
    void run_steps(Sweep &sweep, Steps steps) const override {
        const BlockProgram &program = program_for(sweep);
        const auto rows = static_cast<Size>(sweep.rows);
        const auto vectors = static_cast<Size>(sweep.vectors.last);
        if (rows > program.tallest() || vectors > program.most_vectors())
            return run_each_step(sweep, steps, step_strides_);

        Cursor cursor(*this, program, sweep);
        Block &block = cursor.block_at(0, rows, 0, vectors);
        SmallVector<std::pair<std::byte **, Size>, buffer_count> moves;
        for (const int buffer : program.buffers_in_use())
            if (const int64_t floats = steps.rows_apart * step_strides_[buffer])
                moves.push_back({&block.buffers[buffer], static_cast<Size>(floats * float_bytes)});
        for (const Buffer state : {last_state_buffer, next_state_buffer})
            block.buffers[state] = reinterpret_cast<std::byte *>(sweep.buffers[state]);
        for (const std::span each_step(moves.data(), moves.size());;) {
            program.run(block, rows, 0, vectors);
            if (--steps.count == 0) return;
            for (const auto &[address, bytes] : each_step) *address += bytes;
            if (steps.swaps_states)
                std::swap(block.buffers[last_state_buffer], block.buffers[next_state_buffer]);
        }
    }

    int64_t vector_grain() const override { return grain_; }
    int64_t code_bytes() const override {
        return program_.bytes() + (hoisted_program_ ? hoisted_program_->bytes() : 0);
    }

private:
    // A block that goes through a sweep, with its strips.
    class Cursor {
    public:
        // NOLINTNEXTLINE(*-member-init): this is hot
        Cursor(const StaticKernel &kernel, const BlockProgram &program, const Sweep &sweep)
            : kernel_(kernel), buffers_(program.buffers_in_use()), sweep_(sweep) {
            block_.buffers[strip_buffer] = strips_.data();
            block_.buffers[constant_buffer] = program.constants();
            block_.weights = sweep.buffers[weight_buffer];
            // NOLINTNEXTLINE(clang-analyzer-optin.cplusplus.UninitializedObject): block_at follows
            block_.depth = static_cast<Size>(sweep.depth);
        }

        Block &block_at(Size first_row, Size rows, Size first_vector, Size vectors) {
            const Size unit = first_vector * kernel_.lanes_;
            for (const int buffer : buffers_)
                block_.buffers[buffer] = reinterpret_cast<std::byte *>(
                    sweep_.buffers[buffer] + first_row * kernel_.row_strides_[buffer] + unit);
            block_.first_unit = unit;
            block_.rows = rows;
            block_.width = vectors * kernel_.lanes_;
            block_.stored_width = std::min(block_.width, kernel_.unit_count_ - unit);
            return block_;
        }

    private:
        const StaticKernel &kernel_;
        std::span<const int> buffers_;
        const Sweep &sweep_;
        Block block_;
        alignas(cache_line_bytes) std::array<std::byte, strip_memory_floats * float_bytes> strips_;
    };

    const BlockProgram &program_for(const Sweep &sweep) const {
        return sweep.hoisted && hoisted_program_ ? *hoisted_program_ : program_;
    }

    // Calls visit(first vector, vectors).
    static void for_each_block_of_units(const Sweep &sweep, const BlockProgram &program,
                                        auto visit) {
        const auto first = static_cast<Size>(sweep.vectors.first);
        const auto last = static_cast<Size>(sweep.vectors.last);
        const Size width = program.most_vectors();
        const bool backward = sweep.backward && last - first > width;
        for (Size vector = backward ? last - 1 - (last - 1 - first) % width : first;
             vector >= first && vector < last; vector += backward ? -width : width)
            visit(vector, std::min(width, last - vector));
    }

    BlockProgram program_;
    std::unique_ptr<BlockProgram> hoisted_program_;
    Size lanes_;
    Size unit_count_; // that are stored
    int64_t grain_;
    RowStrides row_strides_;
    RowStrides step_strides_;
};

class Kernels final : public KernelFactory {
public:
    explicit Kernels(const Routines &routines) : routines_(routines) {}

    int64_t lanes() const override { return routines_.lanes; }
    RowEncoder *row_encoder() const override { return encode_rows; }
    PlaneCopier *copier_for(const Plane &plane) const override {
        return routines_.copier_for(plane);
    }

    PlaneCopier *summer_for(const Plane &plane) const override {
        return routines_.summer_for(plane);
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
        std::vector<int> stored(spec.stores.size());
        std::ranges::transform(spec.stores, stored.begin(), &GraphStore::node);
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
