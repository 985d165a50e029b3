// The rule of a Loop that takes one step in each turn, as tf2onnx writes a cell. A chunk counts its
// turns from 0, so the turn's number may serve only to pick the step, and to end the loop.
#include "stream/recurrence.hpp"

namespace rnnc::stream {

using graph::Call;
using graph::ResolvedGraph;

// The node's inputs are the count, the condition and the variables. The body's are the turn, the
// condition and the variables, and its outputs the condition, the variables and the sequences.
constexpr size_t first_variable = 2;

struct LoopBody {
    const ResolvedGraph &graph;
    size_t variables;
    std::set<int> numbered;           // the tensors that follow from the turn's number
    std::map<int, size_t> counters{}; // the variables among those that start at 0
    std::set<size_t> states{};        // the variables that are computed from the data
    bool reads_summary = false;
};

void Follower::sort_variables(LoopBody &body) const {
    for (size_t variable = 0; variable < body.variables; ++variable) {
        const int tensor = body.graph.inputs[first_variable + variable];
        const Fact &fact = input(first_variable + variable);
        const Value &first = shorter_->inputs[first_variable + variable];
        if (fact.kind == Fact::Kind::steps) prevent("has all the steps in one of its variables");
        body.reads_summary = body.reads_summary || fact.kind == Fact::Kind::summary;
        if (body.graph.outputs[1 + variable] == tensor) {
            if (fact.kind == Fact::Kind::length || fact.follows_length)
                body.numbered.insert(tensor);
        } else if (!shorter_->outputs[variable].is_constant()) {
            body.states.insert(variable);
        } else if (!are_same_constants(first, shorter_->outputs[variable]) ||
                   !are_same_constants(first, longer_->outputs[variable])) {
            body.numbered.insert(tensor);
            if (single_number(first) == 0.0F) body.counters[tensor] = variable;
        }
    }
}

const Fact *Follower::steps_picked_by(const Step &inner, const LoopBody &body) const {
    if (!inner.node->is("Gather") || inner.inputs.size() < 2 || inner.inputs[0] < 0) return nullptr;
    const Fact &data = facts_[inner.inputs[0]];
    const auto counter = body.counters.find(inner.inputs[1]);
    const bool by_counter = counter != body.counters.end();
    if (!data.timing || (inner.inputs[1] != body.graph.inputs[0] && !by_counter)) return nullptr;
    const Timing timing = *data.timing;
    const int64_t axis = graph::Attributes(*inner.node).take_integer("axis", 0);
    if (timing.axis != graph::checked_axis(axis, data.shape.size())) return nullptr;
    int64_t steps = data.shape[timing.axis];
    for (const Record *record : {shorter_, longer_}) {
        const auto turns = record->turns.find(inner.node);
        if (turns == record->turns.end() || turns->second != steps ||
            (by_counter &&
             single_number(record->outputs[counter->second]) != static_cast<float>(steps)))
            prevent(
                "does not take one turn for each step; export the model with an open step axis");
        steps += timing.rate * probes_.distance;
    }
    return &data;
}

void Follower::follow_numbers(const Step &inner, LoopBody &body) const {
    for (const int tensor : inner.inputs) {
        if (tensor == ResolvedGraph::left_out) continue;
        const Fact &fact = facts_[tensor];
        if (fact.kind == Fact::Kind::length || fact.follows_length ||
            body.numbered.contains(tensor))
            body.numbered.insert(inner.outputs.begin(), inner.outputs.end());
        else if (fact.kind != Fact::Kind::fixed || !fact.carried.empty())
            prevent("reads other steps than that of its turn");
    }
}

void Follower::give_variable(size_t index, const LoopBody &body, Recurrence &recurrence) {
    const size_t at = first_variable + index;
    if (!body.states.contains(index))
        return give(index, body.numbered.contains(body.graph.inputs[at])
                               ? Fact{{}, Fact::Kind::length, &node()}
                               : input(at));
    const Value &first = shorter_->inputs[at];
    if (first.shape != shorter_->outputs[index].shape)
        prevent("has a state whose shape changes from step to step");
    add_final_state(recurrence, at, index, single_number(first) == 0.0F);
}

void Follower::looping() {
    const ResolvedGraph &graph = graph::graph_named(node(), step_->graphs, "body");
    LoopBody body{graph,
                  std::max(shorter_->inputs.size(), first_variable) - first_variable,
                  {graph.inputs[0], graph.inputs[1]}};
    sort_variables(body);
    Recurrence recurrence;
    for (const Step &inner : graph.steps) {
        for (const ResolvedGraph &nested : inner.graphs) check_captures(nested, body.numbered);
        const Fact *data = steps_picked_by(inner, body);
        if (data == nullptr) {
            follow_numbers(inner, body);
            continue;
        }
        const Timing own = data->timing.value_or(Timing{});
        const Timing earlier = recurrence.source.timing.value_or(own);
        if (earlier.delay != own.delay || earlier.rate != own.rate)
            prevent("reads steps that do not come at the same time");
        recurrence.source = *data;
    }
    if (!recurrence.source.timing) {
        check_captures(graph, {});
        if (!tracks_of_inputs().empty()) prevent("works on all the steps at once");
        return follow_without_steps();
    }
    if (body.reads_summary) prevent("gives every step what has been made of the last one");
    const Timing timing = *recurrence.source.timing;
    for (size_t index = 0; index + 1 < graph.outputs.size(); ++index) {
        const int tensor = graph.outputs[1 + index];
        if ((index >= body.variables || body.states.contains(index)) &&
            (body.numbered.contains(tensor) || facts_[tensor].kind != Fact::Kind::fixed))
            prevent("computes with the number of its turn, or with all the steps");
    }
    start_recurrence(recurrence);
    if (recurrence.offset != 0) prevent("starts between two of the steps that the strides allow");
    limit_turns(timing.rate);
    form_.longest_piece = std::min(form_.longest_piece, probes_.periods / 2);

    for (size_t index = 0; index < shorter_->outputs.size(); ++index)
        index < body.variables ? give_variable(index, body, recurrence)
                               : add_sequence(recurrence, index);
    rewrite([recurrence, rate = timing.rate](Chunk &chunk, Call &own, const graph::Operator &op) {
        own.inputs[0] = graph::scalar(static_cast<double>(rate * chunk.periods), DataType::s64);
        return recurrence(chunk, own, op.lower,
                          [](Call &loop, size_t index) { return loop[index]; });
    });
}

} // namespace rnnc::stream
