#include "program/step.hpp"

#include "base/error.hpp"
#include "base/number_formats.hpp"

namespace rnnc {
namespace {

void add_slots_read(const StepStage &stage, std::set<Slot> &slots) {
    for (const StepStage::Input &input : stage.inputs) {
        if (const Slot *slot = std::get_if<Slot>(&input)) slots.insert(*slot);
        if (const StepSum *terms = std::get_if<StepSum>(&input))
            for (const StepTerm &term : *terms) slots.insert(term.source);
    }
    for (const StepStage::Output &output : stage.outputs)
        if (const StepSum *terms = std::get_if<StepSum>(&output))
            for (const StepTerm &term : *terms) slots.insert(term.source.kept());
}

// A stage that writes a state also keeps the old one.
void keep_last_states(StepStage &stage) {
    for (size_t index = 0, count = stage.outputs.size(); index < count; ++index)
        if (const Slot *slot = std::get_if<Slot>(&stage.outputs[index]);
            slot != nullptr && slot->kind == Slot::Kind::state && !slot->is_gradient)
            stage.write(slot->kept(), stage.read(*slot));
}

void prune_stage(StepStage &stage, const std::set<Slot> &kept) {
    for (auto index = static_cast<int>(stage.outputs.size()); index-- > 0;) {
        const Slot *slot = std::get_if<Slot>(&stage.outputs[index]);
        if (slot == nullptr || !slot->is_temporary() || kept.contains(*slot)) continue;
        stage.outputs.erase(stage.outputs.begin() + index);
        stage.graph.remove_output(index);
    }
    std::vector<StepStage::Input> inputs;
    for (const int index : stage.graph.prune()) inputs.push_back(std::move(stage.inputs[index]));
    stage.inputs = std::move(inputs);
}

Stage::Input bind_input(const StepStage::Input &input, const Equations &equations,
                        const std::map<Slot, View> &temporaries) {
    if (const auto *weights = std::get_if<RoleBlock>(&input)) return equations.block_of(*weights);
    if (const Slot *slot = std::get_if<Slot>(&input)) {
        const View view = equations.view_of(*slot, temporaries);
        return *slot == Slot::attention() ? Stage::Input(Broadcast{view}) : view;
    }
    Sum sum;
    for (const auto &[source, matrix, bias] : std::get<StepSum>(input))
        sum.push_back({equations.view_of(source, temporaries), equations.block_of(matrix),
                       equations.find(bias)});
    return sum;
}

} // namespace

Expr StepStage::as_held_in(Slot slot, Expr value) const {
    if (slot != hidden_state || !hidden_coding) return value;
    const Coding &coding = *hidden_coding;
    const Expr code =
        clamp(value * coding.scale + coding.shift, coding.least_code(), coding.most_code());
    return (code + rounding_offset - rounding_offset - coding.shift) / coding.scale;
}

Expr StepStage::add_input(Input input) {
    inputs.push_back(std::move(input));
    return graph.add_input();
}

void StepStage::add_output(Output output, Expr value) {
    outputs.push_back(std::move(output));
    graph.add_output(value);
}

Expr StepStage::new_hidden_gradient() {
    const Expr carried = gradient_through_products(hidden_state);
    const Expr from_later_steps = carried + read(hidden_state.gradient());
    return from_later_steps + read(Slot::output().gradient());
}

std::set<Slot> Step::finish(std::set<Slot> kept) {
    for (size_t index = stages.size(); index-- > 0;) {
        keep_last_states(stages[index]);
        prune_stage(stages[index], kept);
        add_slots_read(stages[index], kept);
    }
    return kept;
}

View Equations::view_of(Slot slot, const std::map<Slot, View> &temporaries) const {
    switch (slot.kind) {
    case Slot::Kind::input: return inputs.at(slot.index);
    case Slot::Kind::attention: return attention;
    case Slot::Kind::output: return output;
    case Slot::Kind::state: return {state, slot.index};
    default: return temporaries.at(slot);
    }
}

std::optional<int> Equations::find(std::optional<Role> role) const {
    const auto found = role ? weights.find(*role) : weights.end();
    return found != weights.end() ? std::optional(found->second) : std::nullopt;
}

BoundStep bind_forward(Program &program, const Equations &equations, std::set<Slot> kept,
                       Rows rows) {
    Step step{equations.hidden_coding, {}};
    equations.forward(step);
    step.finish(std::move(kept));

    BoundStep bound;
    const ValueId temporaries = program.add_value({rows, {}});
    std::vector<int64_t> &parts = program.values[temporaries].parts;
    for (StepStage &recorded : step.stages) {
        Stage &stage =
            bound.stages.emplace_back(Stage{recorded.unit_count, std::move(recorded.graph)});
        for (const StepStage::Input &input : recorded.inputs)
            stage.inputs.push_back(bind_input(input, equations, bound.temporaries));
        std::optional<int> hidden_node;
        for (const StepStage::Output &output : recorded.outputs) {
            const Slot slot = std::get<Slot>(output);
            if (slot == hidden_state) hidden_node = stage.graph.outputs()[stage.outputs.size()];
            if (slot.is_temporary()) {
                bound.temporaries[slot] = {temporaries, static_cast<int>(parts.size())};
                parts.push_back(stage.unit_count);
            }
            stage.outputs.push_back({equations.view_of(slot, bound.temporaries)});
        }
        if (!hidden_node || !equations.output.exists()) continue;
        stage.graph.add_output({stage.graph, *hidden_node});
        stage.outputs.push_back({equations.output});
    }
    return bound;
}

} // namespace rnnc
