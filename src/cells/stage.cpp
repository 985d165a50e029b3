#include "cells/stage.hpp"

#include "base/number_formats.hpp"
#include "base/sizes.hpp"

#include <algorithm>
#include <utility>

namespace rnnc {
namespace {

void add_slots_read(const Stage &stage, std::set<Slot> &slots) {
    for (const Stage::Input &input : stage.inputs) {
        if (const Slot *slot = std::get_if<Slot>(&input)) slots.insert(*slot);
        if (const Sum *terms = std::get_if<Sum>(&input))
            for (const Term &term : *terms) slots.insert(term.source);
    }
    for (const Stage::Output &output : stage.outputs)
        if (const Sum *terms = std::get_if<Sum>(&output))
            for (const Term &term : *terms) slots.insert(kept_source(term.source));
}

void prune_stage(Stage &stage, const std::set<Slot> &kept) {
    for (auto index = static_cast<int>(stage.outputs.size()); index-- > 0;) {
        const Slot *slot = std::get_if<Slot>(&stage.outputs[index]);
        if (slot == nullptr || !is_temporary(*slot) || kept.contains(*slot)) continue;
        stage.outputs.erase(stage.outputs.begin() + index);
        stage.graph.remove_output(index);
    }
    std::vector<Stage::Input> inputs;
    for (const int index : stage.graph.prune()) inputs.push_back(std::move(stage.inputs[index]));
    stage.inputs = std::move(inputs);
}

} // namespace

Value Stage::as_held_in(Slot slot, Value value) const {
    if (slot != Slot::hidden || !hidden_coding) return value;
    const Coding &coding = *hidden_coding;
    const Value code =
        clamp(value * coding.scale + coding.shift, coding.least_code(), coding.most_code());
    return (code + rounding_offset - rounding_offset - coding.shift) / coding.scale;
}

Value Stage::add_input(Input input) {
    inputs.push_back(std::move(input));
    return graph.add_input();
}

void Stage::add_output(Output output, Value value) {
    outputs.push_back(std::move(output));
    graph.add_output(value);
}

bool Stage::writes(Slot slot) const { return std::ranges::count(outputs, Output(slot)) != 0; }

Value Stage::new_hidden_gradient() {
    const Value carried = gradient_through_products(Slot::hidden);
    const Value from_later_steps = carried + read(Slot::hidden_gradient);
    return from_later_steps + read(Slot::output_gradient);
}

void Step::finish(std::set<Slot> kept) {
    std::for_each(stages.rbegin(), stages.rend(), [&](Stage &stage) {
        if (stage.writes(Slot::hidden)) stage.write(Slot::last_hidden, stage.read(Slot::hidden));
        if (stage.writes(Slot::cell)) stage.write(Slot::last_cell, stage.read(Slot::cell));
        prune_stage(stage, kept);
        add_slots_read(stage, kept);
    });
}

std::set<Slot> Step::slots_read() const {
    std::set<Slot> slots;
    for (const Stage &stage : stages) add_slots_read(stage, slots);
    return slots;
}

Temporaries::Temporaries(const Step &step, int64_t grain) {
    for (const Stage &stage : step.stages)
        for (const Stage::Output &output : stage.outputs)
            if (const Slot slot = std::get<Slot>(output); is_temporary(slot))
                offsets[slot] = std::exchange(size, size + round_up(stage.unit_count, grain));
}

} // namespace rnnc
