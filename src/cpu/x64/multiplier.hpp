// The instructions that bring a format's weights into a register, and that multiply and add them.
#pragma once

#include "cpu/x64/assembler.hpp"

namespace rnnc::cpu::x64 {

class Multiplier {
public:
    Multiplier(Assembler &code, const ProductFormat &format)
        : code_(code), format_(format), spare_(code.vector(code.unit.registers - 1)) {}

    void begin_pass() {
        if (widens_pairs())
            code_.vmovups(spare_,
                          code_.address(code_.constant(std::bit_cast<float>(0xFFFF'0000U))));
    }

    // Two multiplies then read the same vector: the first its low halves, the second its high ones.
    bool widens_pairs() const { return format_.depth_per_lane() > format_.depth_per_multiply(); }
    // Whether a multiply takes them from memory as they are.
    bool takes_weights_in_place() const { return format_.weights == format_.source; }

    void load_weights(const Xbyak::Xmm &to, const Xbyak::Address &from, int64_t multiply) {
        if (format_.weights == ElementType::f16) return code_.vcvtph2ps(to, from);
        if (format_.weights == ElementType::s8) return code_.vpmovsxbw(to, from);
        if (widens_pairs() && multiply % 2 == 1)
            return code_.unit.has_masks ? code_.vpandd(to, spare_, from)
                                        : code_.vpand(to, spare_, from);
        code_.vmovups(to, from);
        if (widens_pairs()) code_.vpslld(to, to, 16);
    }

    struct Term {
        const Xbyak::Xmm &sum;
        const Xbyak::Xmm &source;
        const Xbyak::Xmm &weights;
    };

    // Adds term_at(0) to term_at(count - 1). They share one operand, which this may overwrite.
    template <class TermAt>
    void add_products(int count, const Xbyak::Xmm &shared, TermAt term_at) {
        // Where the adds are instructions of their own, they pack better in pairs.
        const bool pairs = format_.sums_integers() && !code_.unit.has_integer_dots && count >= 2;
        for (int index = 0; index < (pairs ? count - 2 : count); ++index)
            add_product(term_at(index));
        if (!pairs) return;
        const Term first = term_at(count - 2);
        const Term second = term_at(count - 1);
        code_.vpmaddwd(spare_, first.source, first.weights);
        code_.vpmaddwd(shared, second.source, second.weights);
        code_.vpaddd(first.sum, first.sum, spare_);
        code_.vpaddd(second.sum, second.sum, shared);
    }

    void add_product_in_place(const Xbyak::Xmm &sum, const Xbyak::Xmm &source,
                              const Xbyak::Operand &weights) {
        if (format_.source == ElementType::f32) return code_.vfmadd231ps(sum, source, weights);
        if (format_.source == ElementType::bf16) return code_.vdpbf16ps(sum, source, weights);
        if (code_.unit.has_integer_dots)
            return code_.vpdpwssd(sum, source, weights, dot_encoding());
        // Not vpmaddubsw, even for 8 bits: it saturates.
        code_.vpmaddwd(spare_, source, weights);
        code_.vpaddd(sum, sum, spare_);
    }

private:
    void add_product(const Term &term) {
        if (format_.weights == ElementType::u8)
            return code_.vpdpbusd(term.sum, term.weights, term.source, dot_encoding());
        add_product_in_place(term.sum, term.source, term.weights);
    }

    Xbyak::PreferredEncoding dot_encoding() const {
        return code_.unit.has_masks ? Xbyak::EvexEncoding : Xbyak::VexEncoding;
    }

    Assembler &code_;
    const ProductFormat &format_;
    const Xbyak::Xmm &spare_;
};

} // namespace rnnc::cpu::x64
