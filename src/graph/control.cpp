// Branches and loops. None is left in the program: a branch is chosen now, and a loop is written
// out.
#include "graph/lowering.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

const ResolvedGraph &graph_named(const Call &call, std::string_view name) {
    return graph_named(call.lowering.current_step(), name);
}

Values branch(Call &call) {
    return call.lowering.run_graph(
        graph_named(call, call.single_integer(0) != 0 ? "then_branch" : "else_branch"), {});
}

// What a loop's turns give for one output, along a new axis. Without turns only the file can say
// its shape.
Value stacked(Builder &builder, Values turns, const Port &port, int64_t axis) {
    if (turns.empty()) {
        const Value one = scalar(0, port.type == DataType::undefined
                                        ? DataType::f32
                                        : checked_type(static_cast<int64_t>(port.type)))
                              .broadcast_to(port.shape.value_or(Shape{}));
        return one.with_new_axis(checked_axis(axis, one.rank() + 1), 0);
    }
    const size_t place = checked_axis(axis, turns.front().rank() + 1);
    for (Value &turn : turns) turn = turn.with_new_axis(std::min(place, turn.rank()));
    return builder.concatenated(turns, place);
}

// Takes one turn. The first `carried` outputs are returned, and the rest collected.
Values take_turn(Call &call, const ResolvedGraph &body, Values inputs, size_t carried,
                 std::vector<Values> &collected) {
    Values outputs = call.lowering.run_graph(body, std::move(inputs));
    for (Value &output : outputs) call.builder.settle(output);
    for (size_t index = carried; index < outputs.size(); ++index)
        collected[index - carried].push_back(std::move(outputs[index]));
    outputs.resize(carried);
    return outputs;
}

std::vector<Values> room_for_outputs(const ResolvedGraph &body, size_t carried) {
    if (body.outputs.size() < carried)
        reject("its body has ", counted(std::ssize(body.outputs), "output"), "; expected at least ",
               carried);
    return std::vector<Values>(body.outputs.size() - carried);
}

Values loop(Call &call) {
    const ResolvedGraph &body = graph_named(call, "body");
    const int64_t most_turns = call.has(0) ? call.single_integer(0) : INT64_MAX;
    Values carried{call.has(1) ? call[1] : scalar(1, DataType::boolean)};
    for (size_t index = 2; index < call.inputs.size(); ++index) carried.push_back(call[index]);
    const size_t count = carried.size();
    std::vector<Values> collected = room_for_outputs(body, count);
    const auto goes_on = [&] {
        if (carried.front().count() != 1)
            reject("its condition is ", shape_text(carried.front().shape), "; expected one number");
        return call.builder.known_integers(carried.front()).front() != 0;
    };
    for (int64_t turn = 0; turn < most_turns && goes_on(); ++turn) {
        carried.insert(carried.begin(), scalar(static_cast<double>(turn), DataType::s64));
        carried = take_turn(call, body, std::move(carried), count, collected);
    }
    carried.erase(carried.begin());
    for (size_t index = 0; index < collected.size(); ++index)
        carried.push_back(stacked(call.builder, std::move(collected[index]),
                                  body.network->outputs[count + index], 0));
    return carried;
}

Values scan(Call &call) {
    if (call.opset < 9)
        refuse("the Scan of opset 8, which has a batch of its own, is not supported");
    const ResolvedGraph &body = graph_named(call, "body");
    const int64_t scanned = call.take_integer("num_scan_inputs");
    if (scanned < 1 || scanned > std::ssize(call.inputs))
        reject("its num_scan_inputs is ", scanned, ", but it has ",
               counted(std::ssize(call.inputs), "input"));
    const size_t count = call.inputs.size() - scanned;
    std::vector<Values> collected = room_for_outputs(body, count);
    const auto list = [&](const char *name, size_t size) {
        Shape values = call.take_integers(name).value_or(Shape(size));
        if (values.size() != size)
            reject("its ", name, " has ", values.size(), " values; expected ", size);
        return values;
    };
    const Shape input_axes = list("scan_input_axes", scanned);
    const Shape input_directions = list("scan_input_directions", scanned);
    const Shape output_axes = list("scan_output_axes", collected.size());
    const Shape output_directions = list("scan_output_directions", collected.size());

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
    for (int64_t step = 0; step < (takes_one_turn ? 1 : steps); ++step) {
        for (const Value &sequence : sequences) carried.push_back(sequence.picked(0, step));
        carried = take_turn(call, body, std::move(carried), count, collected);
    }
    for (size_t index = 0; index < collected.size(); ++index) {
        if (output_directions[index] != 0) std::ranges::reverse(collected[index]);
        carried.push_back(stacked(call.builder, std::move(collected[index]),
                                  body.network->outputs[count + index], output_axes[index]));
        if (!takes_one_turn) continue;
        Shape shape = carried.back().shape;
        shape[checked_axis(output_axes[index], shape.size())] = steps;
        carried.back() = call.builder.allocate(carried.back().type, shape, {}, false);
    }
    return carried;
}

} // namespace

const ResolvedGraph &graph_named(const ResolvedGraph::Step &step, std::string_view name) {
    size_t index = 0;
    for (const Attribute &attribute : step.node->attributes) {
        if (attribute.name == name && attribute.graphs.size() == 1) return step.graphs[index];
        index += attribute.graphs.size();
    }
    reject("it lacks its graph ", in_quotes(name));
}

Operators control_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"If", 1, "then_branch else_branch", branch},
        {"Loop", any_number, "body", loop},
        {"Scan", any_number,
         "body num_scan_inputs directions scan_input_axes scan_input_directions scan_output_axes "
         "scan_output_directions",
         scan},
    });
    return list;
}

} // namespace rnnc::graph
