// The rule of a Loop that takes one step in each turn, as tf2onnx writes a cell. A chunk counts its
// turns from 0, so the turn's number may serve only to pick the step, and to end the loop.
#include "stream/recurrence.hpp"

namespace rnnc::stream {

using graph::Call;
using graph::ResolvedGraph;

// The node's inputs are the count, the condition and the variables. The body's are the turn, the
// condition and the variables, and its outputs the condition, the variables and the sequences.
void Follower::looping() {
    constexpr size_t first_variable = 2;
    const ResolvedGraph &body = graph::graph_named(*step_, "body");
    const Values &given = shorter_->inputs;
    const size_t variables = std::max(given.size(), first_variable) - first_variable;
    std::set<int> numbered{body.inputs[0], body.inputs[1]}; // they follow from the turn's number
    std::map<int, size_t> counters; // the variables among those that start at 0
    std::vector<size_t> states;
    bool reads_summary = false;
    for (size_t variable = 0; variable < variables; ++variable) {
        const int tensor = body.inputs[first_variable + variable];
        const Fact::Kind kind = input(first_variable + variable).kind;
        if (kind == Fact::Kind::steps) prevent("has all the steps in one of its variables");
        reads_summary = reads_summary || kind == Fact::Kind::summary;
        if (body.outputs[1 + variable] == tensor) {
            if (kind == Fact::Kind::length || input(first_variable + variable).follows_length)
                numbered.insert(tensor);
        } else if (!(*shorter_->outputs)[variable].is_constant()) {
            states.push_back(variable);
        } else if (!are_same_constants(given[first_variable + variable],
                                       (*shorter_->outputs)[variable]) ||
                   !are_same_constants(given[first_variable + variable],
                                       (*longer_->outputs)[variable])) {
            numbered.insert(tensor);
            if (single_number(given[first_variable + variable]) == 0.0F)
                counters[tensor] = variable;
        }
    }

    Recurrence recurrence;
    for (const Step &inner : body.steps) {
        for (const ResolvedGraph &nested : inner.graphs) check_captures(nested, numbered);
        const Fact &data =
            inner.inputs.empty() || inner.inputs[0] < 0 ? input(SIZE_MAX) : facts_[inner.inputs[0]];
        if (inner.node->is("Gather") && data.timing &&
            (inner.inputs[1] == body.inputs[0] || counters.contains(inner.inputs[1])) &&
            data.timing->axis ==
                graph::checked_axis(graph::Attributes(*inner.node).take_integer("axis", 0),
                                    data.shape.size())) {
            const Timing earlier = recurrence.source.timing.value_or(*data.timing);
            if (earlier.delay != data.timing->delay || earlier.rate != data.timing->rate)
                prevent("reads steps that do not come at the same time");
            int64_t steps = data.shape[data.timing->axis];
            for (const Record *record : {shorter_, longer_}) {
                const auto turns = record->turns.find(inner.node);
                const auto counter = counters.find(inner.inputs[1]);
                if (turns == record->turns.end() || turns->second != steps ||
                    (counter != counters.end() &&
                     single_number((*record->outputs)[counter->second]) !=
                         static_cast<float>(steps)))
                    prevent("does not take one turn for each step; export the model with an open "
                            "step axis");
                steps += data.timing->rate * probes_.distance;
            }
            recurrence.source = data;
            continue;
        }
        for (const int tensor : inner.inputs) {
            if (tensor == ResolvedGraph::left_out) continue;
            if (facts_[tensor].kind == Fact::Kind::length || facts_[tensor].follows_length ||
                numbered.contains(tensor))
                numbered.insert(inner.outputs.begin(), inner.outputs.end());
            else if (facts_[tensor].kind != Fact::Kind::fixed || !facts_[tensor].carried.empty())
                prevent("reads other steps than that of its turn");
        }
    }
    if (!recurrence.source.timing) {
        check_captures(body, {});
        if (!tracks_of_inputs().empty()) prevent("works on all the steps at once");
        return follow_without_steps();
    }
    if (reads_summary) prevent("gives every step what has been made of the last one");
    const Timing timing = *recurrence.source.timing;
    for (size_t index = 0; index + 1 < body.outputs.size(); ++index) {
        const int tensor = body.outputs[1 + index];
        if ((index >= variables || std::ranges::count(states, index) != 0) &&
            (numbered.contains(tensor) || facts_[tensor].kind != Fact::Kind::fixed))
            prevent("computes with the number of its turn, or with all the steps");
    }
    start_recurrence(recurrence);
    if (recurrence.offset != 0) prevent("starts between two of the steps that the strides allow");
    limit_turns(timing.rate);
    form_.longest_piece = std::min(form_.longest_piece, probes_.periods / 2);

    for (size_t index = 0; index < shorter_->outputs->size(); ++index) {
        if (index >= variables) {
            add_sequence(recurrence, index);
        } else if (std::ranges::count(states, index) != 0) {
            const Value &first = given[first_variable + index];
            if (first.shape != (*shorter_->outputs)[index].shape)
                prevent("has a state whose shape changes from step to step");
            add_final_state(recurrence, first_variable + index, index,
                            single_number(first) == 0.0F);
        } else {
            Fact fact = input(first_variable + index);
            if (numbered.contains(body.inputs[first_variable + index]))
                fact = {{}, Fact::Kind::length, &node()};
            give(index, fact);
        }
    }
    rewrite([recurrence, rate = timing.rate](Chunk &chunk, Call &own, const graph::Operator &op) {
        own.inputs[0] = graph::scalar(static_cast<double>(rate * chunk.periods), DataType::s64);
        return recurrence(chunk, own, op.lower,
                          [](Call &loop, size_t index) { return loop[index]; });
    });
}

} // namespace rnnc::stream
