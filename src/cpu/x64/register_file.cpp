#include "cpu/x64/register_file.hpp"

#include <utility>

namespace rnnc::cpu::x64 {
namespace {

uint64_t bit(int index) { return uint64_t{1} << index; }

} // namespace

RegisterFile::RegisterFile(Assembler &code) : code_(code), held_(code.unit.registers, none) {}

int RegisterFile::add_value(Location memory) {
    values_.push_back({memory});
    return value_count() - 1;
}

void RegisterFile::forget_memory(TrackedValue &value) {
    if (value.spill_slot != none) used_slots_.at(value.spill_slot) = false;
    value.spill_slot = none;
    value.memory = {};
}

void RegisterFile::vacate(int index) {
    if (held_[index] == none) return;
    TrackedValue &value = values_[held_[index]];
    if (!value.memory.exists()) {
        value.spill_slot =
            static_cast<int>(std::ranges::find(used_slots_, false) - used_slots_.begin());
        if (value.spill_slot >= Assembler::spill_slots)
            fail(RNN_INTERNAL_ERROR, "a tile has too many values");
        used_slots_.at(value.spill_slot) = true;
        value.memory = code_.spill_slot(value.spill_slot);
        code_.vmovups(code_.address(value.memory), code_.vector(index));
    }
    value.holder = held_[index] = none;
}

void RegisterFile::hold(int value, int index) {
    values_[value].holder = index;
    held_[index] = value;
}

void RegisterFile::arrange(std::span<const int> values) {
    for (int index = 0; index < std::ssize(held_); ++index)
        if (index >= std::ssize(values) || held_[index] != values[index]) vacate(index);
    for (int index = 0; index < std::ssize(values); ++index) {
        const TrackedValue &value = values_[values[index]];
        if (value.holder == none) code_.vmovups(code_.vector(index), code_.address(value.memory));
    }
    adopt(values);
}

std::vector<Location> RegisterFile::set_aside(std::span<const int> values, bool to_be_changed) {
    if (to_be_changed) arrange(values);
    arrange({});
    std::vector<Location> locations;
    for (const int value : values) locations.push_back(values_[value].memory);
    return locations;
}

void RegisterFile::adopt(std::span<const int> values) {
    for (int index = 0; index < std::ssize(values); ++index) {
        hold(values[index], index);
        forget_memory(values_[values[index]]);
    }
}

void RegisterFile::overwrite(int value, Location from) {
    const TrackedValue &tracked = values_[value];
    const Xbyak::Xmm &loaded =
        code_.vector(is_in_register(value) ? tracked.holder : code_.unit.registers - 1);
    code_.vmovups(loaded, code_.address(from));
    if (!is_in_register(value)) code_.vmovups(code_.address(tracked.memory), loaded);
}

const Xbyak::Xmm &RegisterFile::scratch() {
    int best = none;
    int best_distance = none;
    for (int index = 0; index < std::ssize(held_) && best_distance != never; ++index) {
        if ((locked_ & bit(index)) != 0) continue;
        int distance = never;
        if (held_[index] != none) {
            const TrackedValue &value = values_[held_[index]];
            // What is also in memory costs no store to give up.
            distance = value.next_use + (value.memory.exists() ? 16 : 0);
        }
        if (distance <= best_distance) continue;
        best = index;
        best_distance = distance;
    }
    if (best == none) fail(RNN_INTERNAL_ERROR, "an instruction needs too many registers");
    vacate(best);
    locked_ |= bit(best);
    return code_.vector(best);
}

const Xbyak::Xmm &RegisterFile::copy_of(int value) {
    const Xbyak::Xmm &copy = scratch();
    with_operand(value, [&](const Xbyak::Operand &from) { code_.vmovups(copy, from); });
    return copy;
}

const Xbyak::Xmm &RegisterFile::in_register(int value) {
    if (!is_in_register(value)) hold(value, copy_of(value).getIdx());
    return code_.vector(values_[value].holder);
}

const Xbyak::Xmm &RegisterFile::result_register(std::initializer_list<int> operands) {
    for (const int value : operands)
        if (is_spent(value)) return in_register(value);
    return scratch();
}

void RegisterFile::begin(const VectorOp &instruction) {
    locked_ = 0;
    for (const int operand : instruction.used())
        if (is_in_register(operand)) locked_ |= bit(values_[operand].holder);
}

void RegisterFile::finish(const VectorOp &instruction, const Xbyak::Xmm &result) {
    for (const int operand : instruction.used()) {
        TrackedValue &value = values_[operand];
        if (value.next_use != never) continue;
        if (value.holder != none) held_[std::exchange(value.holder, none)] = none;
        forget_memory(value);
    }
    if (instruction.kind != VectorOp::Kind::store) hold(instruction.result, result.getIdx());
}

} // namespace rnnc::cpu::x64
