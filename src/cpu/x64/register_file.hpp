// Tracks where each value of a tile is: in a register, in memory, or both. When registers run out
// it gives up the value that is needed last, so no graph is too large for any vector unit.
#pragma once

#include "cpu/x64/assembler.hpp"

#include <span>

namespace rnnc::cpu::x64 {

inline constexpr int never = INT32_MAX;

// One step of a graph, on numbered values.
struct VectorOp {
    enum class Kind : uint8_t { compute, broadcast, upper_half, store };

    Kind kind{};
    Operation operation{};
    int operand_count = 0;
    std::array<int, 4> operands{};
    int result = -1;
    Location location{}; // of a broadcast or a store
    int lanes = 0;       // that a store writes, if not all; register k2 has their mask

    std::span<const int> used() const { return std::span(operands).first(operand_count); }
};

class RegisterFile {
public:
    explicit RegisterFile(Assembler &code);

    // Returns the new value's number.
    int add_value(Location memory = {});
    int value_count() const { return static_cast<int>(values_.size()); }

    // For a product: register i gets values[i], to be changed there, and the rest become free.
    void arrange(std::span<const int> values);

    // For a product that sums elsewhere first. All registers become free, and the values lie at the
    // returned locations: on the stack, if they are to be changed there.
    std::vector<Location> set_aside(std::span<const int> values, bool to_be_changed);
    // Says that register i now holds the new values[i].
    void adopt(std::span<const int> values);

    // For another branch that joins here: puts what lies at `from` where the value is kept.
    // It overwrites the last register, which no arrangement uses.
    void overwrite(int value, Location from);

    // For a graph. Before each instruction, say when each of its operands is next used after it.
    void set_next_use(int value, int time) { values_[value].next_use = time; }
    bool is_in_register(int value) const { return values_[value].holder != none; }
    // Whether this instruction may overwrite the value's register.
    bool is_spent(int value) const {
        return is_in_register(value) && values_[value].next_use == never;
    }

    // Registers returned by these stay as they are until finish().
    const Xbyak::Xmm &in_register(int value);
    const Xbyak::Xmm &copy_of(int value);
    const Xbyak::Xmm &scratch();
    // That of a spent operand, or else a free one.
    const Xbyak::Xmm &result_register(std::initializer_list<int> operands);

    // Calls emit with the value's register if it has one, and else with its address.
    template <class Emit>
    void with_operand(int value, Emit emit) {
        if (is_in_register(value)) return emit(code_.vector(values_[value].holder));
        emit(code_.address(values_[value].memory));
    }

    // Keeps the operands that are in registers there.
    void begin(const VectorOp &instruction);
    void finish(const VectorOp &instruction, const Xbyak::Xmm &result);

private:
    static constexpr int none = -1;

    struct TrackedValue {
        Location memory;
        int holder = none;
        int spill_slot = none;
        int next_use = never;
    };

    void hold(int value, int index);
    void vacate(int index);
    void forget_memory(TrackedValue &value);

    Assembler &code_;
    std::vector<TrackedValue> values_;
    std::vector<int> held_; // by register
    uint64_t locked_ = 0;
    std::array<bool, Assembler::spill_slots> used_slots_{};
};

} // namespace rnnc::cpu::x64
