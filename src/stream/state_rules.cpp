// The rules of the operators that carry a state along the steps.
#include "stream/follower.hpp"

namespace rnnc::stream {
namespace {

using graph::Call;
using graph::Operator;

bool is_all_zeros(const Call &call, size_t index) {
    return !call.has(index) || single_number(call[index]) == 0.0F;
}

} // namespace

// A node that takes some sequences and some states, and gives others of both.
struct Recurrence {
    using Lower = std::function<Values(Call &)>;
    using Initial = std::function<Value(Call &, size_t input)>; // none stands for zeros

    struct State {
        size_t input;
        size_t output;
        size_t memory;
        size_t gauge;
    };

    Values operator()(Chunk &chunk, Call &call, const Lower &lower, const Initial &initial) const;

    std::map<size_t, Track> sequences;
    Fact source{}; // their timing
    std::vector<State> states{};
    std::map<size_t, size_t> output_axes{};
    // The first step of a stream comes after so many periods, and then so many steps.
    int64_t start = 0;
    int64_t offset = 0;
};

// A chunk in which a stream may start is taken in two parts, with the initial state between them.
Values Recurrence::operator()(Chunk &chunk, Call &call, const Lower &lower,
                              const Initial &initial) const {
    graph::Builder &builder = chunk.builder;
    const bool has_two_parts = chunk.is_at_an_end() && offset != 0;
    for (const auto &[index, track] : sequences) {
        call.inputs[index] = track(chunk, call[index]);
        if (has_two_parts) call.inputs[index] = builder.stored(call[index]);
    }
    const Values given = call.inputs;
    const auto take_steps = [&](graph::Bounds bounds) {
        for (const auto &[index, track] : sequences)
            call.inputs[index] = builder.sliced(given[index], track.fact.timing->axis, bounds);
    };
    Values firsts;
    for (const State &state : states) {
        if (chunk.is_at_an_end()) firsts.push_back(initial(call, state.input));
        call.inputs[state.input] = chunk.state(state.memory);
    }
    Values early;
    if (has_two_parts) {
        take_steps({0, offset, 1});
        early = lower(call);
        for (const State &state : states) call.inputs[state.input] = early[state.output];
        take_steps({offset, INT64_MAX, 1});
    }
    for (size_t index = 0; index < firsts.size(); ++index) {
        const State &state = states[index];
        Value &kept = call.inputs[state.input];
        kept = choose(builder, chunk.gauge(state.gauge, chunk.form.memories[state.memory].layout),
                      kept, firsts[index].exists() ? firsts[index] : graph::scalar(0, kept.type));
    }
    Values outputs = lower(call);
    for (const State &state : states) chunk.keep(state.memory, outputs[state.output]);
    for (const auto &[index, axis] : output_axes)
        if (has_two_parts)
            outputs[index] = builder.concatenated(std::array{early[index], outputs[index]}, axis);
    return outputs;
}

void Follower::start_recurrence(Recurrence &recurrence) {
    Fact &source = recurrence.source = align(recurrence.sequences);
    source.is_uniform = false;
    const Timing timing = source.timing.value_or(Timing{});
    if (timing.outer != 1) check_apart(source);
    recurrence.start = -periods_to_hold(-timing.delay, timing.rate);
    recurrence.offset = timing.delay - recurrence.start * timing.rate;
}

void Follower::add_state(Recurrence &recurrence, size_t input, size_t output, const Layout &layout,
                         bool starts_as_zeros) {
    const int64_t start = recurrence.start;
    const int64_t rate = recurrence.source.timing.value_or(Timing{}).rate;
    const size_t gauge =
        add_gauge({Gauge::Kind::has_begun, {.rate = rate, .delay = start * rate}}, layout);
    recurrence.states.push_back({input, output, form_.memories.size(), gauge});
    form_.memories.push_back({.layout = layout, .node = &node()});
    needs_lead_ = needs_lead_ || start < 0;
    if (!starts_as_zeros || start != 0 || recurrence.offset != 0)
        form_.settling = std::max(form_.settling, start + 1);
    if (std::ranges::count(form_.cuts, start) == 0) form_.cuts.push_back(start);
}

// One that comes from a carried port is kept there.
void Follower::add_final_state(Recurrence &recurrence, size_t input_index, size_t output_index,
                               bool starts_as_zeros) {
    if (has_steps(input_index)) prevent("starts from a state that has all the steps");
    give_summary(output_index, recurrence.source, true);
    if (!input(input_index).reads_carried)
        return add_state(recurrence, input_index, output_index, output(output_index),
                         starts_as_zeros);
    if (recurrence.start != 0 || recurrence.offset != 0)
        prevent("has a carried state, but an input that comes late or was padded; do not carry it");
}

void Follower::add_sequence(Recurrence &recurrence, size_t output) {
    give_steps(output, recurrence.source);
    recurrence.output_axes[output] = growth_of(output).value_or(std::pair(0, 0)).first;
}

void Follower::recurring() {
    if (!has_steps(graph::sequence_input)) prevent("has steps among its weights or its states");
    Call call = probes_.shorter.call_of(node());
    const graph::RecurrentSettings settings(call, 1);
    const size_t axis = input(0).timing.value_or(Timing{}).axis;
    if (axis != (settings.is_batch_first ? 1 : 0)) {
        for (size_t index = 0; index < call.inputs.size(); ++index)
            if (input(index).reads_carried) prevent("has a carried state for each step");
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
    const size_t inputs = graph::initial_hidden_input + shorter_->outputs->size() - 1;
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
    // Its turns are written out, so a long chunk would take long to lower.
    constexpr int64_t most_nodes = 4096;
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
    form_.longest_piece =
        std::min(form_.longest_piece, most_nodes / (std::ssize(step_->graphs.front().steps) + 1) /
                                          recurrence.source.timing.value_or(Timing{}).rate);
    for (size_t index = 0; index < count; ++index) {
        if (call[index].shape != (*shorter_->outputs)[index].shape)
            prevent("has a state whose shape changes from step to step");
        add_final_state(recurrence, index, index, is_all_zeros(call, index));
    }
    for (size_t index = count; index < shorter_->outputs->size(); ++index)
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
