#include "stream/recurrence.hpp"

namespace rnnc::stream {

using graph::Call;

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
    Fact &source = recurrence.source;
    if (!recurrence.sequences.empty()) source = align(recurrence.sequences);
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
    const Fact &first = input(input_index);
    if (first.carried.empty())
        return add_state(recurrence, input_index, output_index, output(output_index),
                         starts_as_zeros);
    if (!first.is_rearranged || first.carried.size() != 1)
        prevent("starts from something that is computed from a carried port, so that the result "
                "would depend on the chunks");
    auto &[states, count] = fed_states_[*first.carried.begin()];
    states.emplace(&node(), output_index);
    count += graph::count_of(first.shape);
    if (recurrence.start != 0 || recurrence.offset != 0)
        prevent("has a carried state, but an input that comes late or was padded; do not carry it");
}

void Follower::add_sequence(Recurrence &recurrence, size_t output) {
    give_steps(output, recurrence.source);
    recurrence.output_axes[output] = growth_of(output).value_or(std::pair(0, 0)).first;
}

// A body's turns are written out, so a long piece would take long to lower.
void Follower::limit_turns(int64_t rate) {
    constexpr int64_t most_nodes = 4096;
    form_.longest_piece = std::min(
        form_.longest_piece, most_nodes / (std::ssize(step_->graphs.front().steps) + 1) / rate);
}

} // namespace rnnc::stream
