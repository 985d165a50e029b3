#include "cpu/x64/matrix.hpp"

namespace rnnc::cpu::x64 {
namespace {

// The eight registers: the sums, then two panels of the source, then two of weights.
constexpr int first_source_register = matrix_sums;
constexpr int first_weight_register = first_source_register + most_panels;
constexpr int matrix_registers = 8;
constexpr int panel_bytes = tallest_panel * cache_line_bytes;

class PanelEmitter {
public:
    PanelEmitter(Assembler &code, const KernelSpec &spec, const Product &product, int panels)
        : code_(code), format_(product.format), panels_(panels),
          lines_(static_cast<int>(format_.padded_words(product.depth) / cache_line_floats)),
          column_bytes_(static_cast<int>(product.column_stride * float_bytes)),
          source_row_bytes_(static_cast<int>(spec.row_strides[encoded_buffer] * float_bytes)),
          taken_row_bytes_(static_cast<int>(spec.row_strides[taken_buffer] * float_bytes)) {}

    void emit() {
        code_.imul(lower_codes_, height_, source_row_bytes_);
        code_.add(lower_codes_, codes_);
        code_.imul(lower_taken_, height_, taken_row_bytes_);
        code_.add(lower_taken_, taken_);
        code_.mov(line_, cache_line_bytes);
        for (int width = matrix_sums / panels_; width > 0; --width) {
            Xbyak::Label again;
            Xbyak::Label narrower;
            code_.L(again);
            code_.cmp(column_count_, width);
            code_.jl(narrower);
            emit_columns(width);
            code_.jmp(again);
            code_.L(narrower);
        }
        code_.ret();
    }

private:
    void emit_columns(int width) {
        for (int sum = 0; sum < panels_ * width; ++sum) code_.tilezero(Xbyak::Tmm(sum));
        Xbyak::Label loop;
        code_.mov(stride_, source_row_bytes_);
        code_.mov(countdown_, lines_);
        code_.L(loop);
        emit_multiplies(width);
        code_.add(codes_, cache_line_bytes);
        code_.add(lower_codes_, cache_line_bytes);
        code_.add(columns_, panel_bytes);
        code_.dec(countdown_);
        code_.jnz(loop);

        emit_stores(width);
        code_.sub(codes_, lines_ * cache_line_bytes);
        code_.sub(lower_codes_, lines_ * cache_line_bytes);
        code_.add(columns_, width * column_bytes_ - lines_ * panel_bytes);
        code_.add(taken_, width * cache_line_bytes);
        code_.add(lower_taken_, width * cache_line_bytes);
        code_.sub(column_count_, width);
    }

    // Each load comes just before its first use, since it waits for the last use of its register.
    // Weights pass by with a hint, so that they leave the source in the L1 cache.
    void emit_multiplies(int width) {
        for (int column = 0; column < width; ++column) {
            const Xbyak::Tmm weights(first_weight_register + column % 2);
            code_.tileloaddt1(weights,
                              code_.ptr[columns_ + line_ + int64_t{column} * column_bytes_]);
            for (int panel = 0; panel < panels_; ++panel) {
                const Xbyak::Tmm source(first_source_register + panel);
                const Xbyak::Tmm sum(panel * width + column);
                if (column == 0)
                    code_.tileloadd(source,
                                    code_.ptr[(panel == 0 ? codes_ : lower_codes_) + stride_]);
                if (format_.sums_integers())
                    code_.tdpbsud(sum, source, weights);
                else
                    code_.tdpbf16ps(sum, source, weights);
            }
        }
    }

    void emit_stores(int width) {
        code_.mov(stride_, taken_row_bytes_);
        for (int column = 0; column < width; ++column)
            for (int panel = 0; panel < panels_; ++panel)
                code_.tilestored(code_.ptr[(panel == 0 ? taken_ : lower_taken_) + stride_ +
                                           column * cache_line_bytes],
                                 Xbyak::Tmm(panel * width + column));
    }

    Assembler &code_;
    const ProductFormat &format_;
    int panels_;
    int lines_;
    int column_bytes_;
    int source_row_bytes_;
    int taken_row_bytes_;

    // A PanelFunction's arguments.
    const Xbyak::Reg64 &codes_ = code_.rdi;
    const Xbyak::Reg64 &columns_ = code_.rsi;
    const Xbyak::Reg64 &taken_ = code_.rdx;
    const Xbyak::Reg64 &column_count_ = code_.rcx;
    const Xbyak::Reg64 &height_ = code_.r8;

    // Of the second panel.
    const Xbyak::Reg64 &lower_codes_ = code_.r9;
    const Xbyak::Reg64 &lower_taken_ = height_;

    const Xbyak::Reg64 &stride_ = code_.r10;
    const Xbyak::Reg64 &line_ = code_.r11;
    const Xbyak::Reg64 &countdown_ = code_.rax;
};

} // namespace

// A table has the configuration for each height.
void emit_claim(Assembler &code) {
    struct Configuration {
        uint8_t palette = 1;
        std::array<uint8_t, 15> reserved{};
        std::array<uint16_t, 16> row_bytes{};
        std::array<uint8_t, 16> rows{};
    };
    Xbyak::Label table;
    code.imul(code.rdi, code.rdi, sizeof(Configuration));
    code.lea(code.rax, code.ptr[code.rip + table]);
    code.ldtilecfg(code.ptr[code.rax + code.rdi - sizeof(Configuration)]);
    code.ret();
    code.align(64);
    code.L(table);
    for (int height = 1; height <= tallest_panel; ++height) {
        Configuration configuration;
        std::fill_n(configuration.row_bytes.begin(), matrix_registers, cache_line_bytes);
        std::fill_n(configuration.rows.begin(), matrix_registers, tallest_panel);
        std::fill_n(configuration.rows.begin(), first_weight_register, height);
        code.db(reinterpret_cast<const uint8_t *>(&configuration), sizeof configuration);
    }
}

// Registers in use would be saved at every switch of threads, and keep the core from deep sleep.
void emit_release(Assembler &code) {
    code.tilerelease();
    code.ret();
}

void emit_panel_product(Assembler &code, const KernelSpec &spec, const Product &product,
                        int panels) {
    PanelEmitter(code, spec, product, panels).emit();
}

} // namespace rnnc::cpu::x64
