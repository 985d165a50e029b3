#include "cpu/x64/register_file.hpp"

namespace rnnc::cpu::x64 {
namespace {

uint64_t bit(int index) { return uint64_t{1} << index; }

} // namespace

RegisterFile::RegisterFile(Assembler &code) : code_(code), held_(code.unit.registers) {}

int RegisterFile::add_value(std::optional<Xbyak::RegExp> memory) {
    values_.push_back({memory});
    return static_cast<int>(values_.size()) - 1;
}

void RegisterFile::forget_memory(TrackedValue &value) {
    if (value.spill_slot) used_slots_ &= ~bit(*value.spill_slot);
    value.spill_slot.reset();
    value.memory.reset();
}

void RegisterFile::vacate(int index) {
    if (!held_[index]) return;
    TrackedValue &value = values_[*held_[index]];
    if (!value.memory) {
        const int slot = std::countr_one(used_slots_);
        if (slot >= Assembler::spill_slots) fail(RNN_INTERNAL_ERROR, "a tile has too many values");
        used_slots_ |= bit(slot);
        value.spill_slot = slot;
        value.memory = code_.spill_slot(slot);
        code_.vmovups(code_.ptr[*value.memory], code_.vector(index));
    }
    value.holder.reset();
    held_[index].reset();
}

void RegisterFile::define(int value, const Xbyak::Xmm &holder) {
    values_[value].holder = holder.getIdx();
    held_[holder.getIdx()] = value;
}

void RegisterFile::arrange(const std::vector<int> &values) {
    for (int index = 0; index < std::ssize(held_); ++index)
        if (index >= std::ssize(values) || held_[index] != values[index]) vacate(index);
    for (int index = 0; index < std::ssize(values); ++index) {
        TrackedValue &value = values_[values[index]];
        if (!value.holder) code_.vmovups(code_.vector(index), code_.ptr[*value.memory]);
        define(values[index], code_.vector(index));
        forget_memory(value);
    }
}

bool RegisterFile::has_one_use_left(int value) const {
    const TrackedValue &tracked = values_[value];
    return tracked.uses[tracked.uses_made] == tracked.uses.back();
}

Xbyak::Xmm RegisterFile::scratch() {
    int best = -1;
    int best_distance = -1;
    for (int index = 0; index < std::ssize(held_); ++index) {
        if ((locked_ & bit(index)) != 0) continue;
        int distance = INT32_MAX;
        if (held_[index]) {
            const TrackedValue &value = values_[*held_[index]];
            // What is also in memory costs no store to give up.
            distance = value.uses.at(value.uses_made) + (value.memory ? 16 : 0);
        }
        if (distance <= best_distance) continue;
        best = index;
        best_distance = distance;
    }
    vacate(best);
    locked_ |= bit(best);
    return code_.vector(best);
}

Xbyak::Xmm RegisterFile::copy_of(int value) {
    const Xbyak::Xmm copy = scratch();
    const TrackedValue &from = values_[value];
    if (from.holder)
        code_.vmovaps(copy, code_.vector(*from.holder));
    else
        code_.vmovups(copy, code_.ptr[*from.memory]);
    return copy;
}

Xbyak::Xmm RegisterFile::in_register(int value) {
    if (!is_in_register(value)) define(value, copy_of(value));
    const int index = *values_[value].holder;
    locked_ |= bit(index);
    return code_.vector(index);
}

Xbyak::Xmm RegisterFile::result_register(std::initializer_list<int> operands) {
    for (const int value : operands)
        if (is_in_register(value) && has_one_use_left(value)) return in_register(value);
    return scratch();
}

void RegisterFile::finish_instruction(std::span<const int> operands) {
    locked_ = 0;
    for (const int operand : operands) {
        TrackedValue &value = values_[operand];
        if (++value.uses_made < value.uses.size()) continue;
        if (value.holder) held_[*value.holder].reset();
        value.holder.reset();
        forget_memory(value);
    }
}

} // namespace rnnc::cpu::x64
