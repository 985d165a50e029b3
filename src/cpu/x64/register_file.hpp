// Tracks where each value of a tile is: in a register, in memory, or both. When registers run out
// it gives up the value that is needed last, so no graph is too large for any vector unit.
#pragma once

#include "cpu/x64/assembler.hpp"

#include <optional>
#include <span>

namespace rnnc::cpu::x64 {

class RegisterFile {
public:
    explicit RegisterFile(Assembler &code);

    // Returns the new value's number.
    int add_value(std::optional<Xbyak::RegExp> memory = std::nullopt);

    // For a product: register i gets values[i], to be changed there, and the rest become free.
    void arrange(const std::vector<int> &values);

    // For a graph. All uses are announced first, in order of time, and then each one is made.
    void announce_use(int value, int time) { values_[value].uses.push_back(time); }
    bool is_in_register(int value) const { return values_[value].holder.has_value(); }
    bool has_one_use_left(int value) const;

    // Registers returned by these three stay as they are until finish_instruction().
    Xbyak::Xmm in_register(int value);
    Xbyak::Xmm copy_of(int value);
    Xbyak::Xmm scratch();

    // Calls emit with the value's register if it has one, and else with its address.
    template <class Emit>
    void with_operand(int value, Emit emit) {
        if (is_in_register(value)) return emit(in_register(value));
        emit(code_.ptr[*values_[value].memory]);
    }

    // The register of one of these whose last use this is, or else a free one.
    Xbyak::Xmm result_register(std::initializer_list<int> operands);
    void finish_instruction(std::span<const int> operands);
    void define(int value, const Xbyak::Xmm &holder);

private:
    struct TrackedValue {
        std::optional<Xbyak::RegExp> memory;
        std::optional<int> holder{};
        std::optional<int> spill_slot{};
        std::vector<int> uses{};
        size_t uses_made = 0;
    };

    void vacate(int index);
    void forget_memory(TrackedValue &value);

    Assembler &code_;
    std::vector<TrackedValue> values_;
    std::vector<std::optional<int>> held_; // by register
    uint64_t locked_ = 0;
    uint64_t used_slots_ = 0;
};

} // namespace rnnc::cpu::x64
