// Xbyak, with the vector registers of one unit, a pool of constants, and the roles that every
// kernel gives to the general registers.
#pragma once

#include "cpu/x64/tiling.hpp"
#include "os/memory.hpp"

#include <xbyak/xbyak.h>

#include <algorithm>
#include <bit>

namespace rnnc::cpu::x64 {

// Which tiles one call of generated code runs: for each vector from `first_vector` in steps of
// `vector_step`, until `end_vector` is reached exactly, the tiles of rows [first_row, last_row).
// With more than one step it then moves the sweep's buffers on, and goes through them again.
struct Walk {
    int64_t first_row;
    int64_t last_row;
    int64_t first_vector;
    int64_t vector_step;
    int64_t end_vector;
    Steps steps;

    // The generated code's own.
    int64_t current_row;
    int64_t current_vector;
    int64_t blocks_left;
    int64_t prefetch_step;
};

// Generated code has System V's calling convention on every system. On Windows the compiler then
// saves rsi, rdi and xmm6 to xmm15 around the call.
using WalkFunction = __attribute__((sysv_abi)) void(const Sweep *sweep, Walk *walk);

// Bytes past where a general register points.
struct Location {
    const Xbyak::Reg64 *base = nullptr;
    int32_t offset = 0;

    bool exists() const { return base != nullptr; }
};

class Assembler : public Xbyak::CodeGenerator {
public:
    // A buffer that grows is writable and not executable, until readyRE() turns that round.
    explicit Assembler(const VectorUnit &unit)
        : CodeGenerator(1 << 16, Xbyak::AutoGrow), unit(unit) {
        setDefaultJmpNEAR(true);
        for (int index = 0; index < unit.registers; ++index)
            vectors_.emplace_back(index,
                                  unit.lanes == 16 ? Xbyak::Operand::ZMM : Xbyak::Operand::YMM,
                                  8 * unit.bytes());
    }

    // Returns its offset.
    size_t begin_function() {
        int3(); // Clang's UBSan reads the bytes before a function that is called by pointer
        align(64);
        return getSize();
    }
    // After readyRE().
    template <class Function>
    Function *function_at(size_t offset) const {
        return reinterpret_cast<Function *>(const_cast<uint8_t *>(getCode()) + offset);
    }

    // Xbyak's registers are slow to make and to copy, and making a plan is mostly that.
    const Xbyak::Xmm &vector(int index) const { return vectors_[index]; }

    Xbyak::Address address(Location location) const {
        return ptr[*location.base + location.offset];
    }

    Xbyak::Address walk_field(size_t offset) const { return qword[walk + offset]; }
    Xbyak::Address buffer_start(Buffer buffer) const {
        return qword[sweep + offsetof(Sweep, buffers) + buffer * sizeof(float *)];
    }
    // At unit 0 of the tile's first row.
    void point_at_row(const Xbyak::Reg64 &pointer, const KernelSpec &spec, Buffer buffer) {
        const auto row_bytes = static_cast<int>(spec.row_strides.at(buffer) * float_bytes);
        if (row_bytes == 0) return mov(pointer, buffer_start(buffer));
        imul(pointer, walk_field(offsetof(Walk, current_row)), row_bytes);
        add(pointer, buffer_start(buffer));
    }

    // A vector with the value in every lane.
    Location constant(float value) {
        const auto bits = std::bit_cast<uint32_t>(value);
        const auto index = std::ranges::find(constants_, bits) - constants_.begin();
        if (index == std::ssize(constants_)) constants_.push_back(bits);
        return {&constant_pool, static_cast<int32_t>(index * unit.bytes())};
    }
    void load_constant_pool() { lea(constant_pool, ptr[rip + pool_label_]); }
    void emit_constant_pool() {
        align(64);
        L(pool_label_);
        for (const uint32_t bits : constants_)
            for (int lane = 0; lane < unit.lanes; ++lane) dd(bits);
    }

    const VectorUnit unit;

    const Xbyak::Reg64 sweep = rdi;
    const Xbyak::Reg64 walk = rbp;
    // Within a tile, each points at the tile's first row and unit.
    const std::array<Xbyak::Reg64, encoded_buffer> buffers{r8, r9, r10, r11, rbx, r12, r13, r14};
    const Xbyak::Reg64 constant_pool = r15;
    // Within a pass of a product.
    const Xbyak::Reg64 source = rax;
    const Xbyak::Reg64 columns = rsi;
    const Xbyak::Reg64 countdown = rcx;
    const Xbyak::Reg64 prefetched = rdx;

    // The stack frame holds the vectors that did not fit in registers.
    static constexpr int spill_slots = 128;
    Location spill_slot(int index) const { return {&rsp, index * unit.bytes()}; }

private:
    std::vector<Xbyak::Xmm> vectors_;
    std::vector<uint32_t> constants_;
    Xbyak::Label pool_label_;
};

} // namespace rnnc::cpu::x64
