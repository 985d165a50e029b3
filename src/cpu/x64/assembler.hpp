// Xbyak, with the vector registers of one unit, a pool of constants, and the roles that every
// kernel gives to the general registers.
#pragma once

#include "cpu/x64/tiling.hpp"

#include <xbyak/xbyak.h>

#include <algorithm>
#include <bit>

namespace rnnc::cpu::x64 {

// Bytes past where a general register points.
struct Location {
    int base = -1;
    int32_t offset = 0;

    bool exists() const { return base >= 0; }
};

class Assembler : public Xbyak::CodeGenerator {
public:
    // A buffer that grows is writable and not executable, until readyRE() turns that round.
    explicit Assembler(const VectorUnit &unit)
        : CodeGenerator(1 << 16, Xbyak::AutoGrow), unit(unit) {
        setDefaultJmpNEAR(true);
    }

    Xbyak::Xmm vector(int index) const {
        if (unit.lanes == 16) return Xbyak::Zmm(index);
        return Xbyak::Ymm(index);
    }

    Xbyak::Address address(Location location) const {
        return ptr[Xbyak::Reg64(location.base) + location.offset];
    }

    // A vector with the value in every lane.
    Location constant(float value) {
        const auto bits = std::bit_cast<uint32_t>(value);
        const auto index = std::ranges::find(constants_, bits) - constants_.begin();
        if (index == std::ssize(constants_)) constants_.push_back(bits);
        return {constant_pool.getIdx(), static_cast<int32_t>(index * unit.bytes())};
    }
    void load_constant_pool() { lea(constant_pool, ptr[rip + pool_label_]); }
    void emit_constant_pool() {
        align(64);
        L(pool_label_);
        for (const uint32_t bits : constants_)
            for (int lane = 0; lane < unit.lanes; ++lane) dd(bits);
    }

    const VectorUnit &unit;

    const Xbyak::Reg64 sweep = rdi;
    const Xbyak::Reg64 walk = rbp;
    // Within a tile, each points at the tile's first row and unit.
    const std::array<Xbyak::Reg64, buffer_count> buffers{r8, r9, r10, r11, rbx, r12, r13, r14};
    const Xbyak::Reg64 constant_pool = r15;
    // Within a pass of a product.
    const Xbyak::Reg64 source = rax;
    const Xbyak::Reg64 columns = rsi;
    const Xbyak::Reg64 countdown = rcx;
    const Xbyak::Reg64 prefetched = rdx;

    // The stack frame holds the vectors that did not fit in registers.
    static constexpr int spill_slots = 64;
    Location spill_slot(int index) const { return {rsp.getIdx(), index * unit.bytes()}; }

private:
    std::vector<uint32_t> constants_;
    Xbyak::Label pool_label_;
};

} // namespace rnnc::cpu::x64
