// The rules of the operators that carry a state along the steps.
#include "stream/recurrence.hpp"

namespace rnnc::stream {
namespace {

using graph::Call;
using graph::Operator;

bool is_all_zeros(const Call &call, size_t index) {
    return !call.has(index) || single_number(call[index]) == 0.0F;
}

} // namespace

void Follower::recurring() {
    if (!has_steps(graph::sequence_input)) prevent("has steps among its weights or its states");
    Call call = probes_.shorter.call_of(node());
    const graph::RecurrentSettings settings(call, 1);
    const size_t axis = input(0).timing.value_or(Timing{}).axis;
    if (axis != (settings.is_batch_first ? 1 : 0)) {
        for (size_t index = 0; index < call.inputs.size(); ++index)
            if (!input(index).carried.empty()) prevent("has a carried state for each step");
        return step_by_step();
    }
    if (settings.direction != Direction::forward) prevent("has a reverse direction");
    allow_lengths({graph::lengths_input});
    for (const Record *record : {shorter_, longer_})
        if (call.has(graph::lengths_input) &&
            single_number(record->inputs[graph::lengths_input]) !=
                static_cast<float>(record->inputs.front().shape[axis]))
            prevent("has sequence_lens; export it without them, and use RNN_USE_LENGTHS");
    Recurrence recurrence{{{0, {input(0)}}}};
    start_recurrence(recurrence);
    add_sequence(recurrence, 0);
    const size_t inputs = graph::initial_hidden_input + shorter_->outputs.size() - 1;
    for (size_t given = graph::initial_hidden_input; given < inputs; ++given)
        add_final_state(recurrence, given, given - graph::initial_hidden_input + 1,
                        !plan_.chain && is_all_zeros(call, given));
    rewrite([recurrence, inputs](Chunk &chunk, Call &own, const Operator &op) {
        own.inputs.resize(std::max(own.inputs.size(), inputs));
        own.inputs[graph::lengths_input] = {};
        return recurrence(chunk, own, op.lower, graph::initial_state_of);
    });
}

void Follower::scanning() {
    allow_lengths();
    Call call = probes_.shorter.call_of(node());
    const auto scanned = static_cast<size_t>(call.take_integer("num_scan_inputs"));
    const size_t count = call.inputs.size() - scanned;
    const Shape axes = call.take_integers("scan_input_axes").value_or(Shape(scanned));
    Recurrence recurrence;
    for (size_t index = count; index < call.inputs.size(); ++index) {
        const Fact &sequence = input(index);
        if (!sequence.timing ||
            sequence.timing->axis != call[index].checked_axis(axes[index - count]))
            prevent("scans another axis than the steps");
        recurrence.sequences[index] = {sequence};
    }
    for (const char *name : {"scan_input_directions", "scan_output_directions"})
        for (const int64_t direction : call.take_integers(name).value_or(Shape{}))
            if (direction != 0) prevent("has a reverse direction");
    start_recurrence(recurrence);
    limit_turns(recurrence.source.timing.value_or(Timing{}).rate);
    for (size_t index = 0; index < count; ++index) {
        if (call[index].shape != shorter_->outputs[index].shape)
            prevent("has a state whose shape changes from step to step");
        add_final_state(recurrence, index, index, is_all_zeros(call, index));
    }
    for (size_t index = count; index < shorter_->outputs.size(); ++index)
        add_sequence(recurrence, index);
    rewrite([recurrence](Chunk &chunk, Call &own, const Operator &op) {
        return recurrence(chunk, own, op.lower,
                          [](Call &scan, size_t index) { return scan[index]; });
    });
}

// The totals are kept as wide as a whole run has them, in the bits of an s64.
void Follower::accumulating() {
    allow_lengths();
    Call call = probes_.shorter.call_of(node());
    const size_t axis = call[0].checked_axis(call.single_integer(1));
    if (!has_steps(0) || axis != input(0).timing.value_or(Timing{}).axis) return step_by_step();
    if (call.take_flag("reverse")) prevent("sums from the end");
    Recurrence recurrence{{{0, {input(0)}}}};
    if (Track &track = recurrence.sequences[0]; call.take_flag("exclusive")) {
        pad(track, 1, -1, 0);
        // A ring that starts as zeros then gives the first step, with no initial past to compute.
        if (track.timing().delay == -1) lag(track, 1);
    }
    start_recurrence(recurrence);
    add_sequence(recurrence, 0);
    Layout totals = output(0);
    totals.type = DataType::s64;
    totals.shape[axis] = 1;
    add_state(recurrence, 1, 1, totals, true);
    const auto lower = [axis](Call &own) {
        graph::Builder &builder = own.builder;
        const DataType type = own[0].type;
        const auto [sums, next] = builder.continued_sum(
            (is_floating(type) ? own[0] : builder.cast(own[0], DataType::s64)).with_axis_last(axis),
            own[1].with_axis_last(axis));
        return Values{builder.cast(sums.with_last_axis_at(axis), type),
                      next.with_last_axis_at(axis)};
    };
    rewrite([recurrence, lower](Chunk &chunk, Call &own, const Operator &) {
        return recurrence(chunk, own, lower, [](Call &, size_t) { return Value(); });
    });
}

} // namespace rnnc::stream
