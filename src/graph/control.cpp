// Branches and loops. A branch is chosen now. So is the number of a loop's turns, and loops.hpp
// does the rest.
#include "graph/loops.hpp"
#include "graph/lowering.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

const ResolvedGraph &graph_named(const Call &call, std::string_view name) {
    return graph_named(call.node, *call.graphs, name);
}

Values branch(Call &call) {
    return call.lowering.run_graph(
        graph_named(call, call.single_integer(0) != 0 ? "then_branch" : "else_branch"), {});
}

void check_outputs(const ResolvedGraph &body, size_t carried) {
    if (body.outputs.size() < carried)
        reject("its body has ", counted(std::ssize(body.outputs), "output"), "; expected at least ",
               carried);
}

// Only the file can say the shapes of the outputs.
Values without_turns(Values carried, const ResolvedGraph &body) {
    for (const Port &port : std::span(body.network->outputs).subspan(carried.size()))
        carried.push_back(scalar(0, port.type == DataType::undefined
                                        ? DataType::f32
                                        : checked_type(static_cast<int64_t>(port.type)))
                              .broadcast_to(port.shape.value_or(Shape{}))
                              .with_new_axis(0, 0));
    return carried;
}

// Turn by turn, a scatter changes a carried tensor in place, and a recurrent node has its layer.
bool is_a_cell(const ResolvedGraph &body) {
    return std::ranges::none_of(body.steps, [](const ResolvedGraph::Step &step) {
        return step.node->is_recurrent() || step.node->operator_name.starts_with("Scatter") ||
               !std::ranges::all_of(step.graphs, is_a_cell);
    });
}

// The inputs of a Loop's body are the turn's number, the condition and the variables. Its outputs
// are the same without the number, and then the sequences.
class LoopCall {
public:
    explicit LoopCall(Call &call)
        : call_(call), builder_(call.builder), body_(graph_named(call, "body")),
          most_turns_(call.has(0) ? call.single_integer(0) : INT64_MAX),
          carried_{call.has(1) ? call[1] : scalar(1, DataType::boolean)} {
        for (size_t index = 2; index < call.inputs.size(); ++index) carried_.push_back(call[index]);
        check_outputs(body_, carried_.size());
    }

    Values run() {
        std::optional<Values> results;
        if (builder_.choices.finds_loops && builder_.turns == 0 && is_a_cell(body_) &&
            body_.inputs.size() == carried_.size() + 1)
            results = as_cell();
        if (!results) results = turn_by_turn();
        results->erase(results->begin());
        return std::move(*results);
    }

private:
    bool goes_on(int64_t turn, const Values &carried) const {
        if (turn >= most_turns_) return false;
        if (carried.front().count() != 1)
            reject("its condition is ", shape_text(carried.front().shape), "; expected one number");
        return builder_.known_integers(carried.front()).front() != 0;
    }

    Values take_turn(const ResolvedGraph &graph, int64_t turn, Values carried) const {
        carried.insert(carried.begin(), scalar(static_cast<double>(turn), DataType::s64));
        Values outputs = call_.lowering.run_graph(graph, std::move(carried));
        for (Value &output : outputs) builder_.settle(output);
        return outputs;
    }

    Values turn_by_turn() {
        const size_t count = carried_.size();
        std::vector<Values> collected(body_.outputs.size() - count);
        int64_t turn = 0;
        for (; goes_on(turn, carried_); ++turn) {
            carried_ = take_turn(body_, turn, std::move(carried_));
            for (size_t index = count; index < carried_.size(); ++index)
                collected[index - count].push_back(carried_[index].with_new_axis(0));
            carried_.resize(count);
        }
        if (turn == 0) return without_turns(std::move(carried_), body_);
        for (const Values &turns : collected) carried_.push_back(builder_.concatenated(turns, 0));
        return std::move(carried_);
    }

    // The condition, and the integers that start as constants.
    bool is_counter(size_t index) const {
        return index == 0 || (carried_[index].is_constant() && !is_floating(carried_[index].type));
    }

    // The part of the body that moves the counters on, if that reads none of the other variables.
    std::optional<ResolvedGraph> counting_part() const {
        ResolvedGraph part{body_.network, body_.inputs, body_.initializers};
        std::vector<bool> is_read(call_.lowering.plan.resolved.readers.size());
        for (size_t index = 0; index < carried_.size(); ++index) {
            if (!is_counter(index)) continue;
            part.outputs.push_back(body_.outputs[index]);
            is_read[body_.outputs[index]] = true;
        }
        for (size_t at = body_.steps.size(); at-- > 0;) {
            const ResolvedGraph::Step &step = body_.steps[at];
            if (std::ranges::none_of(step.outputs,
                                     [&](int each) { return each >= 0 && is_read[each]; }))
                continue;
            if (!step.graphs.empty()) return std::nullopt;
            for (const int input : step.inputs)
                if (input >= 0) is_read[input] = true;
            part.steps.push_back(step);
        }
        std::ranges::reverse(part.steps);
        for (size_t index = 0; index < carried_.size(); ++index)
            if (!is_counter(index) && is_read[body_.inputs[index + 1]]) return std::nullopt;
        return part;
    }

    // Folds the counters for every turn. Returns the turns' numbers, and then each counter's values
    // before those turns; or nothing, if they are no constants. `last` is left with those after.
    Values count_turns(const ResolvedGraph &part, Values &last) const {
        std::vector<Values> counts(carried_.size());
        int64_t turns = 0;
        for (;; ++turns) {
            for (size_t index = 0; index < last.size(); ++index)
                if (is_counter(index) &&
                    (!last[index].is_constant() || last[index].shape != carried_[index].shape))
                    return {};
            if (!goes_on(turns, last)) break;
            const Values next = take_turn(part, turns, last);
            for (size_t index = 0, counter = 0; index < last.size(); ++index)
                if (is_counter(index))
                    counts[index].push_back(
                        std::exchange(last[index], next[counter++]).with_new_axis(0));
        }
        Values sequences{builder_.counting(turns)};
        for (const Values &each : counts)
            if (each.size() != 0) sequences.push_back(builder_.concatenated(each, 0));
        return sequences;
    }

    // The counters become sequences, so that what is picked with them needs no state.
    std::optional<Values> as_cell() const {
        const std::optional<ResolvedGraph> part = counting_part();
        Values last = carried_;
        const Values sequences = part ? count_turns(*part, last) : Values();
        if (sequences.size() < 2) return std::nullopt;
        const size_t count = carried_.size();
        Values states;
        for (size_t index = 0; index < count; ++index)
            if (!is_counter(index)) states.push_back(carried_[index]);
        const size_t state_count = states.size();
        const std::optional<Values> results =
            as_loop(builder_, states, sequences, [&](Values given) {
                Values inputs{given[state_count]};
                for (size_t index = 0, state = 0, counter = state_count; index < count; ++index)
                    inputs.push_back(given[is_counter(index) ? ++counter : state++]);
                Values outputs = call_.lowering.run_graph(body_, std::move(inputs));
                for (size_t index = count; index-- > 0;)
                    if (is_counter(index))
                        outputs.erase(outputs.begin() + static_cast<int64_t>(index));
                return outputs;
            });
        if (!results) return std::nullopt;
        for (size_t index = 0, state = 0; index < count; ++index)
            if (!is_counter(index)) last[index] = (*results)[state++];
        for (const Value &output : std::span(*results).subspan(state_count)) last.push_back(output);
        return last;
    }

    Call &call_;
    Builder &builder_;
    const ResolvedGraph &body_;
    int64_t most_turns_;
    Values carried_;
};

Values scan(Call &call) {
    if (call.opset < 9)
        refuse("the Scan of opset 8, which has a batch of its own, is not supported");
    const ResolvedGraph &body = graph_named(call, "body");
    const int64_t scanned = call.take_integer("num_scan_inputs");
    if (scanned < 1 || scanned > std::ssize(call.inputs))
        reject("its num_scan_inputs is ", scanned, ", but it has ",
               counted(std::ssize(call.inputs), "input"));
    const size_t count = call.inputs.size() - scanned;
    check_outputs(body, count);
    const auto list = [&](const char *name, size_t size) {
        Shape values = call.take_integers(name).value_or(Shape(size));
        if (values.size() != size)
            reject("its ", name, " has ", values.size(), " values; expected ", size);
        return values;
    };
    const Shape input_axes = list("scan_input_axes", scanned);
    const Shape input_directions = list("scan_input_directions", scanned);
    const Shape output_axes = list("scan_output_axes", body.outputs.size() - count);
    const Shape output_directions = list("scan_output_directions", output_axes.size());

    Values sequences;
    for (int64_t index = 0; index < scanned; ++index) {
        const Value given = call.builder.stored(call[count + index]);
        const Value sequence =
            given.with_axis_last(given.checked_axis(input_axes[index])).with_last_axis_at(0);
        sequences.push_back(input_directions[index] != 0 ? sequence.reversed(0) : sequence);
        if (sequence.shape[0] != sequences[0].shape[0])
            reject("it scans ", sequences[0].shape[0], " steps of one input and ",
                   sequence.shape[0], " of another");
    }
    Values carried;
    for (size_t index = 0; index < count; ++index) carried.push_back(call[index]);
    const int64_t steps = sequences[0].shape[0];
    const bool takes_one_turn = call.lowering.needs_only_shapes && steps > 1 &&
                                !std::ranges::all_of(sequences, &Value::is_constant);
    for (Value &sequence : sequences)
        if (takes_one_turn) sequence = sequence.sliced(0, 0, 1);
    const Body turn = [&](Values inputs) {
        return call.lowering.run_graph(body, std::move(inputs));
    };
    carried = steps == 0 ? without_turns(std::move(carried), body)
                         : (is_a_cell(body) ? repeated : written_out)(
                               call.builder, std::move(carried), sequences, turn);
    for (size_t index = 0; index < output_axes.size(); ++index) {
        Value &output = carried[count + index];
        if (takes_one_turn) {
            output.shape.front() = steps;
            output = call.builder.allocate(output.type, output.shape, {}, false);
        }
        if (output_directions[index] != 0) output = output.reversed(0);
        output =
            output.with_axis_last(0).with_last_axis_at(output.checked_axis(output_axes[index]));
    }
    return carried;
}

} // namespace

const ResolvedGraph &graph_named(const Node &node, std::span<const ResolvedGraph> graphs,
                                 std::string_view name) {
    size_t index = 0;
    for (const Attribute &attribute : node.attributes) {
        if (attribute.name == name && attribute.graphs.size() == 1) return graphs[index];
        index += attribute.graphs.size();
    }
    reject("it lacks its graph ", in_quotes(name));
}

Operators control_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"If", 1, "then_branch else_branch", branch},
        {"Loop", any_number, "body", [](Call &call) { return LoopCall(call).run(); }},
        {"Scan", any_number,
         "body num_scan_inputs directions scan_input_axes scan_input_directions scan_output_axes "
         "scan_output_directions",
         scan},
    });
    return list;
}

} // namespace rnnc::graph
