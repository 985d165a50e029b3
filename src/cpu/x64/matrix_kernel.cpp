
#include "cpu/x64/matrix.hpp"
#include "cpu/x64/vector_kernel.hpp"
#include "os/signals.hpp"

namespace rnnc::cpu::x64 {
namespace {

// In vectors: enough columns for all the matrix unit's sums.
int64_t least_block_of(const KernelSpec &spec) {
    const int64_t vectors = divide_up(matrix_sums, std::ssize(spec.products.back().sums));
    return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(vectors)));
}

// Gives each product room for the widest block.
KernelSpec with_products_taken(const VectorUnit &unit, KernelSpec spec) {
    if (spec.known_rows > tallest_tile) spec.known_rows = 0; // the last band may have any number
    for (Product &product : spec.products) product.taken = Place{taken_buffer};
    const int64_t widest_block =
        std::max(least_block_of(spec), choose_tiling(unit, spec, {1, tallest_tile + 1}).grain);
    int64_t size = 0;
    for (Product &product : spec.products) {
        product.taken = Place{taken_buffer, size};
        size += widest_block * std::ssize(product.sums) * unit.lanes;
    }
    spec.row_strides[taken_buffer] = in_odd_lines(size);
    return spec;
}

class MatrixKernel final : public Kernel {
public:
    // The spec's products are taken.
    MatrixKernel(const VectorUnit &unit, const KernelSpec &spec, const std::string &name,
                 Inspection inspection, std::unique_ptr<Kernel> on_vector_unit)
        : code_(unit), graph_(unit, spec, concat(name, "_graph"), inspection),
          on_vector_unit_(std::move(on_vector_unit)), strides_(spec.row_strides),
          step_strides_(spec.step_strides), least_block_(least_block_of(spec)),
          can_hoist_(!spec.hoisted_sums.empty()), minds_signal_stacks_(unit.minds_signal_stacks),
          // The two units round bf16's sums differently, so only integers change with the rows.
          least_rows_(spec.products.front().format.sums_integers() ? least_matrix_rows : 0) {
        std::vector<Symbol> symbols;
        const auto add = [&](std::string_view part, auto emit) {
            const size_t start = code_.begin_function();
            emit();
            symbols.push_back(
                {concat("rnn_amx_", name, "_", part), start, code_.getSize() - start});
        };
        add("claim", [&] { emit_claim(code_); });
        add("release", [&] { emit_release(code_); });
        for (const Product &product : spec.products)
            for (int panels = 1; panels <= most_panels; ++panels)
                add(concat("product", &product - spec.products.data(), "_panels", panels),
                    [&] { emit_panel_product(code_, spec, product, panels); });
        code_.readyRE();
        inspect(code_.getCode(), symbols, inspection);

        auto symbol = symbols.begin();
        claim_ = code_.function_at<ClaimFunction>(symbol++->offset);
        release_ = code_.function_at<ReleaseFunction>(symbol++->offset);
        for (const Product &product : spec.products)
            for (PanelFunction *&function : products_.emplace_back(Entry{product, {}}).functions)
                function = code_.function_at<PanelFunction>(symbol++->offset);
    }

    // All the rows pass a block of weights, in bands of two panels of one height.
    void run(const Sweep &sweep) const override {
        if (sweep.rows < least_rows_ || (minds_signal_stacks_ && thread_avoids_amx()))
            return on_vector_unit_->run(sweep);
        const int64_t height = divide_up(sweep.rows, divide_up(sweep.rows, tallest_panel));
        const int64_t band = std::min(most_panels * height, sweep.rows);
        const int64_t block = std::max({least_block_, graph_.vector_grain_for(band),
                                        graph_.vector_grain_for((sweep.rows - 1) % band + 1)});
        const int64_t blocks = divide_up(sweep.vectors.size(), block);
        Sweep part = sweep;
        part.buffers[taken_buffer] =
            sweep.buffers[encoded_buffer] + sweep.rows * strides_[encoded_buffer];
        claim_(height);
        for (int64_t index = 0; index < blocks; ++index) {
            const int64_t first =
                sweep.vectors.first + (sweep.backward ? blocks - 1 - index : index) * block;
            part.vectors = {first, std::min(first + block, sweep.vectors.last)};
            for (int64_t row = 0; row < sweep.rows; row += band) {
                part.rows = std::min(band, sweep.rows - row);
                for (int buffer = 0; band < sweep.rows && buffer < taken_buffer; ++buffer)
                    if (sweep.buffers[buffer] != nullptr)
                        part.buffers[buffer] = sweep.buffers[buffer] + row * strides_[buffer];
                take_products(part, height);
                graph_.run(part);
            }
        }
        release_();
    }

    void run_steps(Sweep &sweep, Steps steps) const override {
        run_each_step(sweep, steps, step_strides_);
    }

    int64_t vector_grain() const override {
        return std::max({least_block_, graph_.vector_grain(),
                         on_vector_unit_ ? on_vector_unit_->vector_grain() : 1});
    }
    int64_t code_bytes() const override {
        return static_cast<int64_t>(code_.getSize()) + graph_.code_bytes() +
               (on_vector_unit_ ? on_vector_unit_->code_bytes() : 0);
    }
    // The taken buffer follows the encoded rows. The last panel may overhang both, by less than a
    // row in sixteen, and what it makes of those rows is never read.
    int64_t encoded_stride() const override {
        const int64_t both = strides_[taken_buffer] + strides_[encoded_buffer];
        return strides_[taken_buffer] + in_whole_lines(divide_up(both, tallest_panel));
    }

private:
    struct Entry {
        Product product;
        std::array<PanelFunction *, most_panels> functions;
    };

    void take_products(const Sweep &part, int64_t height) const {
        for (const auto &[product, functions] :
             std::span(products_).subspan(part.hoisted && can_hoist_ ? 1 : 0)) {
            const int64_t gates = std::ssize(product.sums);
            functions[part.rows > height ? 1 : 0](
                part.buffers[encoded_buffer] + product.source.offset +
                    product.format.words_before_codes(),
                part.buffers[weight_buffer] + product.first_column +
                    part.vectors.first * gates * product.column_stride,
                part.buffers[taken_buffer] + product.taken.value_or(Place{}).offset,
                part.vectors.size() * gates, height);
        }
    }

    Assembler code_;
    VectorKernel graph_;
    std::unique_ptr<Kernel> on_vector_unit_;
    RowStrides strides_;
    RowStrides step_strides_;
    int64_t least_block_;
    bool can_hoist_;
    bool minds_signal_stacks_;
    int64_t least_rows_;
    ClaimFunction *claim_ = nullptr;
    ReleaseFunction *release_ = nullptr;
    std::vector<Entry> products_;
};

} // namespace

bool suits_matrix_unit(const KernelSpec &spec) {
    if (spec.products.empty() || !spec.products.front().format.for_matrix_unit) return false;
    const Product &deepest = *std::ranges::max_element(spec.products, {}, &Product::depth);
    // A single line of integers does not repay the way through memory, and it sums only one block.
    return !deepest.format.sums_integers() || (deepest.multiplies() > cache_line_floats &&
                                               deepest.depth <= deepest.format.block_depth());
}

std::unique_ptr<Kernel> create_matrix_kernel(const VectorUnit &unit, const KernelSpec &spec,
                                             const std::string &name, Inspection inspection) {
    std::unique_ptr<Kernel> on_vector_unit;
    if (spec.products.front().format.sums_integers() || unit.minds_signal_stacks)
        on_vector_unit = std::make_unique<VectorKernel>(unit, spec, name, inspection);
    return std::make_unique<MatrixKernel>(unit, with_products_taken(unit, spec), name, inspection,
                                          std::move(on_vector_unit));
}

} // namespace rnnc::cpu::x64
