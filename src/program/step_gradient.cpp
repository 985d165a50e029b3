#include "program/step_gradient.hpp"

#include "base/error.hpp"

#include <algorithm>

namespace rnnc {
namespace {

std::span<const StepTerm> terms_of(const StepStage::Output &output) {
    const StepSum *terms = std::get_if<StepSum>(&output);
    return terms != nullptr ? *terms : std::span<const StepTerm>();
}

// The gradients of the states and of the inputs have values of their own.
bool is_delta(const StepStage::Output &output) {
    const Slot *slot = std::get_if<Slot>(&output);
    return slot == nullptr || (slot->kind != Slot::Kind::state && slot->kind != Slot::Kind::input);
}

} // namespace

View GradientValues::of(View view) {
    if (!gradients_.contains(view.value)) {
        Value gradient = program_.values[view.value];
        if (gradient.picked_from != no_value)
            gradient.picked_from = of({gradient.picked_from}).value;
        gradients_[view.value] = program_.add_value(gradient);
    }
    return {gradients_[view.value], view.part};
}

bool GradientValues::is_written(View view) const {
    return written_.contains(view) || written_.contains({view.value});
}

Stage::Output GradientValues::claim(View view) {
    const bool adds = is_written(view);
    written_.insert(view);
    return {of(view), adds};
}

StepGradient::StepGradient(Program &program, GradientValues &gradients, const Equations &equations,
                           Rows rows)
    : program_(program), gradients_(gradients), equations_(equations),
      value_(program.add_value({rows, {}})) {
    equations.backward(step_);
    slots_read_ = step_.finish({});
    for (const StepStage &stage : step_.stages)
        for (const StepStage::Output &output : stage.outputs)
            if (is_delta(output)) deltas_.push_back({output, stage.unit_count});
    std::vector<int64_t> &parts = program.values[value_].parts;
    for (Delta *delta : by_matrix()) {
        delta->part = static_cast<int>(parts.size());
        parts.push_back(delta->width);
    }
}

// A sum's last term is its recurrent one. With those deltas gate by gate, an engine can take them
// back through their matrix in one product.
std::vector<StepGradient::Delta *> StepGradient::by_matrix() {
    std::vector<Delta *> order;
    order.reserve(deltas_.size());
    for (Delta &delta : deltas_) order.push_back(&delta);
    std::ranges::sort(order, {}, [](const Delta *delta) {
        std::optional<RoleBlock> block;
        if (const auto *weights = std::get_if<RoleBlock>(&delta->of)) block = *weights;
        if (!terms_of(delta->of).empty()) block = terms_of(delta->of).back().matrix;
        return std::pair(block, delta);
    });
    return order;
}

View StepGradient::find_delta(Slot slot) const {
    for (const Delta &delta : deltas_)
        if (const Slot *own = std::get_if<Slot>(&delta.of); own != nullptr && *own == slot)
            return {value_, delta.part};
    return {};
}

Sum StepGradient::terms_through(Slot source, ValueId state) const {
    Sum sum;
    for (const Delta &delta : deltas_)
        for (const StepTerm &term : terms_of(delta.of))
            if (term.source == source)
                sum.push_back({.source = source.kind == Slot::Kind::state
                                             ? View{state, delta.carried_part.value_or(0)}
                                             : View{value_, delta.part},
                               .matrix = equations_.block_of(term.matrix),
                               .is_transposed = true});
    return sum;
}

Stage::Input StepGradient::bind_input(const StepStage::Input &input,
                                      const std::map<Slot, View> &kept, ValueId state) {
    if (const auto *weights = std::get_if<RoleBlock>(&input)) return equations_.block_of(*weights);
    if (const auto *through = std::get_if<ThroughProducts>(&input))
        return terms_through(through->source, state);
    const Slot slot = std::get<Slot>(input);
    if (slot == Slot::attention()) return Broadcast{equations_.attention};
    if (slot == Slot::handover()) return find_delta(slot);
    if (!slot.is_gradient) return equations_.view_of(slot, kept);
    return slot.kind == Slot::Kind::state ? View{state, slot.index}
                                          : gradients_.of(equations_.output);
}

std::vector<Stage> StepGradient::bind(const std::map<Slot, View> &kept, ValueId state) {
    for (Delta *delta : by_matrix()) {
        if (std::ranges::none_of(terms_of(delta->of), [](const StepTerm &term) {
                return term.source.kind == Slot::Kind::state;
            }))
            continue;
        std::vector<int64_t> &parts = program_.values[state].parts;
        delta->carried_part = static_cast<int>(parts.size());
        parts.push_back(delta->width);
    }

    std::vector<Stage> stages;
    auto delta = deltas_.begin();
    for (const StepStage &recorded : step_.stages) {
        Stage &stage = stages.emplace_back(Stage{recorded.unit_count, recorded.graph});
        for (const StepStage::Input &input : recorded.inputs)
            stage.inputs.push_back(bind_input(input, kept, state));
        std::vector<Stage::Output> copies;
        for (const StepStage::Output &output : recorded.outputs) {
            const Expr value(stage.graph, stage.graph.outputs()[stage.outputs.size()]);
            if (is_delta(output)) {
                if (const std::optional<int> part = delta->carried_part) {
                    stage.graph.add_output(value);
                    copies.push_back({{state, *part}});
                }
                stage.outputs.push_back({{value_, delta++->part}});
            } else if (const Slot slot = std::get<Slot>(output); slot.kind == Slot::Kind::state) {
                stage.outputs.push_back({{state, slot.index}});
            } else {
                // The two directions of a Scan would add to it at once.
                if (state != no_value)
                    fail(RNN_UNSUPPORTED, "a cell that trains may read its input only by products");
                stage.outputs.push_back(gradients_.claim(equations_.inputs.at(slot.index)));
            }
        }
        stage.outputs.insert(stage.outputs.end(), copies.begin(), copies.end());
    }
    return stages;
}

Accumulate StepGradient::weight_gradients(const std::map<Slot, View> &kept) const {
    Accumulate sums{Accumulate::Method::products, {}};
    for (const Delta &delta : deltas_) {
        const View own{value_, delta.part};
        if (const auto *weights = std::get_if<RoleBlock>(&delta.of))
            sums.items.push_back({equations_.block_of(*weights), own});
        for (const auto &[source, matrix, bias] : terms_of(delta.of)) {
            sums.items.push_back(
                {equations_.block_of(matrix), own, equations_.view_of(source.kept(), kept)});
            if (const std::optional<int> entry = equations_.find(bias))
                sums.items.push_back({{*entry, matrix.block}, own});
        }
    }
    std::ranges::sort(sums.items, {}, &Accumulate::Item::target);
    return sums;
}

std::optional<Stage> StepGradient::through_products(Slot source, Stage::Output target,
                                                    ValueId state) const {
    Sum terms = terms_through(source, state);
    if (terms.empty()) return std::nullopt;
    Stage stage{program_.width_of(target.view), {}, {std::move(terms)}, {target}};
    stage.graph.add_output(stage.graph.add_input());
    return stage;
}

std::vector<std::pair<View, Stage>> StepGradient::input_gradients() {
    std::vector<std::pair<View, Stage>> stages;
    for (int index = 0; index < std::ssize(equations_.inputs); ++index) {
        const View input = equations_.inputs[index];
        if (terms_through(Slot::input(index), no_value).empty()) continue;
        if (auto stage = through_products(Slot::input(index), gradients_.claim(input), no_value))
            stages.emplace_back(input, std::move(*stage));
    }
    return stages;
}

std::optional<RowFunction> StepGradient::attention_gradient() {
    const View parts = find_delta(Slot::attention().gradient());
    if (!parts.exists()) return std::nullopt;
    const auto [target, adds] = gradients_.claim(equations_.attention);
    return RowFunction{.kind = RowFunction::Kind::sum, .from = parts, .to = target, .adds = adds};
}

} // namespace rnnc
