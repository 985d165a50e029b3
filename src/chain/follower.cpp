#include "chain/follower.hpp"

#include <algorithm>
#include <utility>

namespace rnnc::chain {
namespace {

using graph::Call;

// These say nothing but a new shape.
bool only_regroups(const graph::Node &node) {
    return node.is("Reshape") || node.is("Squeeze") || node.is("Expand");
}

// Each free axis is alone in an axis of the shape.
Places places_in(const Shape &shape, const Probe &probe) {
    Places places;
    for (size_t axis = 0; axis < shape.size(); ++axis)
        for (const Free free : {steps, rows})
            if (probe.axes[free].is_in(shape[axis])) places[free] = {axis, 1};
    return places;
}

// Empty unless it has both.
std::optional<bool> rows_come_first(const Places &places) {
    const auto &[of_steps, of_rows] = places;
    if (!of_steps || !of_rows) return std::nullopt;
    return std::pair(of_rows->axis, of_steps->step) < std::pair(of_steps->axis, of_rows->step);
}

} // namespace

// ---- The inputs ----

Value Follower::trace_sequence(const Shape &declared) {
    Shape shape{probe_.axes[steps].prime, probe_.axes[rows].prime};
    if (guess_.is_batch_first) std::swap(shape[0], shape[1]);
    shape.resize(declared.size() - (guess_.takes_tokens ? 0 : 1));
    if (!guess_.takes_tokens) shape.push_back(declared.back());
    return tracer_.advance(shape, places_in(shape, probe_), Moment::every_step);
}

// Only a state or the lengths can be taken, and the recurrent nodes see to that.
Value Follower::trace_other_input(const graph::Port &port) {
    if (!port.shape || std::ranges::count(*port.shape, 0) > 1 ||
        (!is_floating(port.type) && std::exchange(has_lengths_, true)))
        refuse("the input ", in_quotes(port.name), " is no sequence, state or lengths");
    Shape shape = *port.shape;
    std::ranges::replace(shape, 0, probe_.axes[rows].prime);
    return tracer_.trace(
        {is_floating(port.type) ? Origin::Kind::given_state : Origin::Kind::lengths}, shape,
        places_in(shape, probe_));
}

graph::ChainLinks Follower::follow() {
    const std::vector<graph::Port> &ports = plan.model->network.inputs;
    Values inputs;
    for (size_t index = 0; index < ports.size(); ++index) {
        const bool is_read = plan.resolved.readers[plan.resolved.graph.inputs[index]].all != 0;
        const Value traced = index == guess_.sequence
                                 ? trace_sequence(ports[index].shape.value_or(Shape()))
                             : is_read ? trace_other_input(ports[index])
                                       : graph::scalar(0);
        // The tracer makes tensors of f32, and this gives one the block that its type needs.
        const bool takes_tokens = std::exchange(tracer_.tip_is_tokens, true);
        inputs.push_back(is_wide_integer(ports[index].type)
                             ? tracer_.cast(traced, graph::DataType::s64)
                             : traced);
        inputs.back().type = ports[index].type;
        tracer_.tip_is_tokens = takes_tokens;
    }
    links_.sequence = ports[guess_.sequence].name;
    const Moment moment = follow_outputs(run_graph(plan.resolved.graph, std::move(inputs)));
    if (is_one_frame_ && probe_.axes[steps].is_single() && probe_.axes[steps].prime != 1)
        refuse("it is one frame of a stream, but its step cannot be followed");
    // An input of one frame may have only its rows, and then no layout.
    const bool is_batch_first =
        guess_.is_batch_first &&
        ports[guess_.sequence].shape.value_or(Shape()).size() == (guess_.takes_tokens ? 2 : 3);
    links_.turns_tokens = rows_come_first(tracer_.token_places).value_or(guess_.is_batch_first) !=
                          guess_.is_batch_first;
    links_.call_flags = (is_batch_first ? RNN_BATCH_FIRST : 0) |
                        (moment == Moment::last_step ? RNN_LAST_STEP : 0) |
                        (moment == Moment::final_state ? RNN_FINAL_STATE : 0);
    return links_;
}

// ---- The nodes ----

Values Follower::apply(const graph::Operator &op, Call &call) {
    tracer_.notes_witnesses = !call.is_static();
    if (call.is_static()) return op.lower(call);
    ++nodes_followed;
    try {
        if (!std::ranges::all_of(call.inputs, &Value::is_constant))
            return apply_to_traced(op, call);
        try {
            Call copy = call; // an operator may use its inputs up
            return op.lower(copy);
        } catch (const Error &) {
            // PyTorch expands a state that has the exported rows to the rows of the input.
            for (Value &input : call.inputs) input = probe_.as_exported(input, tracer_);
            return op.lower(call);
        }
    } catch (const graph::NeedsValues &) {
        refuse("it takes a shape or its weights from the values of an input");
    } catch (const Error &error) {
        // The graph may still be right at the sizes that it is given.
        if (call.node.is_recurrent()) throw;
        refuse(error.what());
    }
}

Values Follower::apply_to_traced(const graph::Operator &op, Call &call) {
    for (const Value &input : call.inputs) {
        if (!input.exists() || input.is_static || !input.is_constant() ||
            !is_floating(input.type) || input.count() == 0)
            continue;
        for (const auto kind : {graph::Reduce::Kind::minimum, graph::Reduce::Kind::maximum})
            tracer_.witnesses.push_back(
                tracer_.known_numbers(reduced(tracer_, kind, input, graph::in_order(input.rank())))
                    .front());
    }
    if (call.node.is_recurrent()) return recurrent(call);
    // Flatten may join the one step to the features, which only the exported sizes allow.
    if ((only_regroups(call.node) || (guess_.recovers_step && call.node.is("Flatten"))) &&
        !call[0].is_constant()) {
        const Value result = regroup(op, call);
        if (guess_.recovers_step && hides_step(op, call, result)) is_step_hidden_ = true;
        return {result};
    }
    const size_t layer_count = tracer_.layers.size();
    try {
        if (tracer_.tip_is_tokens) links_.embedding = std::ranges::max(call.node.outputs);
        Call copy = call;
        return op.lower(copy);
    } catch (const Error &error) {
        if (error.status() != RNN_INVALID_ARGUMENT || tracer_.layers.size() != layer_count) throw;
    }
    stretch_even_constants(call);
    return op.lower(call);
}

// A constant that is the same everywhere may be spelled out along an axis that the file fixes.
void Follower::stretch_even_constants(Call &call) {
    const Shape own = std::ranges::find_if_not(call.inputs, &Value::is_constant)->shape;
    for (Value &input : call.inputs) {
        if (!input.exists() || !input.is_constant() || !is_floating(input.type)) continue;
        const std::vector<float> numbers = tracer_.known_numbers(input);
        if (numbers.empty() || std::ranges::count(numbers, numbers.front()) != std::ssize(numbers))
            continue;
        Shape shape = input.shape;
        const int64_t first =
            call.node.is("BatchNormalization") ? 1 : std::ssize(own) - std::ssize(shape);
        for (int64_t axis = std::max<int64_t>(-first, 0);
             axis < std::min<int64_t>(std::ssize(shape), std::ssize(own) - first); ++axis)
            if (probe_.as_exported(own[first + axis]) == shape[axis])
                shape[axis] = own[first + axis];
        input = graph::scalar(numbers.front(), input.type).broadcast_to(shape);
    }
}

// A constant that equals a size which the file fixes is taken for that size, since exporters write
// x.size(0) so. A size that is read from a shape must go to the axis that it came from.
Value Follower::regroup(const graph::Operator &op, Call call) {
    const Value input = call[0];
    const Shape sizes =
        call.has(1) && !call.node.is("Squeeze") ? tracer_.known_integers(call[1]) : Shape();
    if (const std::optional<Place> place = tracer_.trace_of(input).places[steps];
        guess_.may_confuse_axes && place && place->axis != 0)
        refuse("its one step cannot be told from its one row");
    call.inputs[0] = graph::scalar(0).broadcast_to(input.shape);
    for (Value &each : call.inputs) each = probe_.as_exported(each, tracer_);
    const Value exported = op.lower(call).front();
    if (exported.count() != call[0].count()) refuse("it repeats what the model computes");
    Value result = tracer_.reshaped_as_exported(input, exported.shape);

    const std::span own = std::span(result.shape).last(sizes.size());
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
        for (const FreeAxis &free : probe_.axes)
            if (!free.is_single() && free.is_in(sizes[axis]) && !free.is_in(own[axis]))
                refuse("its shape mixes the steps or the rows with the features");
        // x.view(-1, 5, width) does nothing to an input of 5 steps, but cuts a longer one into
        // rows.
        if (links_.recurrent.empty() && call.node.is("Reshape") && result.shape == input.shape &&
            sizes[axis] > 0 && sizes[axis] != own[axis] && probe_.axes[steps].is_in(own[axis]) &&
            axis < 2 && sizes.size() > 1 && sizes[1 - axis] == -1 &&
            (guess_.takes_tokens || sizes.size() > 2))
            refuse("it regroups steps, which has no effect only at the exported size");
    }
    return result;
}

// After a node that merges the one step with the rows, drops it, or works only at the exported
// sizes, nothing shows which axis of size 1 is the step. A Transpose does show it, so one that
// swaps it with the rows is refused. Before the first recurrent node, two axes that stay apart must
// keep their order, since that gives the input's layout.
bool Follower::hides_step(const graph::Operator &op, Call call, const Value &result) {
    if (!tracer_.trace_of(call[0]).places[steps]) return false;
    const auto [of_steps, of_rows] = tracer_.trace_of(result).places;
    if (!of_steps || result.rank() < 3 || (of_rows && of_rows->axis == of_steps->axis)) return true;
    if (links_.recurrent.empty()) return false;
    call.inputs[0] = graph::scalar(0).broadcast_to(call[0].shape);
    try {
        return op.lower(call).front().shape != result.shape;
    } catch (const Error &) {
        return true;
    }
}

// Of a recurrent node's sequence. Either is 1 where an earlier node has dropped it.
std::array<int64_t, 2> Follower::steps_and_rows_of(const Value &input, bool is_batch_first) const {
    std::array<int64_t, 2> sizes{};
    for (const Free free : {steps, rows}) {
        const FreeAxis &axis = probe_.axes[free];
        if (input.rank() == 3 && input.shape[2] == tracer_.width())
            sizes[free] = input.shape[(free == steps) == is_batch_first ? 1 : 0];
        if (is_step_hidden_ && probe_.as_exported(sizes[free]) == probe_.as_exported(axis.prime))
            sizes[free] = axis.prime;
        if (sizes[free] != axis.prime && (sizes[free] != 1 || !axis.is_single()))
            refuse("it does not take the same axes for the steps and the rows as the graph's input "
                   "and any earlier recurrent node");
    }
    return sizes;
}

// Returns whether they come with each call. Where the step was hidden, the node's input shows
// another number of steps than the graph's, and either stands for all of them.
bool Follower::takes_lengths(Call &call, std::array<int64_t, 2> step_counts) {
    if (!call.has(graph::lengths_input)) return false;
    const Value &lengths = call[graph::lengths_input];
    if (tracer_.is_given(lengths, Origin::Kind::lengths)) {
        const std::vector<Element> own = tracer_.trace_of(lengths).elements;
        if (std::ssize(own) == tracer_.origin_of(own.front()).width &&
            std::ranges::adjacent_find(own, std::greater_equal(), &Element::unit) == own.end())
            return true;
    }
    for (const int64_t step_count : step_counts)
        if (lengths.is_constant() &&
            std::ranges::count(tracer_.known_integers(lengths), step_count) == lengths.count())
            return false;
    refuse("its sequence_lens are neither an input of the graph nor taken from the input's shape");
}

void Follower::take_given_states(const Call &call, Direction direction) {
    for (const size_t index : {graph::initial_hidden_input, graph::initial_cell_input})
        if (call.has(index) && !call[index].is_constant() &&
            !tracer_.is_given(call[index], Origin::Kind::given_state))
            refuse("its initial state ", in_quotes(call.node.input(index)),
                   " is computed, and is neither a constant nor an input of the graph");
    const auto is_given = [&](size_t index) {
        return call.has(index) && !call[index].is_constant();
    };
    if (links_.recurrent.empty()) takes_states_ = is_given(graph::initial_hidden_input);
    is_one_frame_ = is_one_frame_ && direction == Direction::forward &&
                    is_given(graph::initial_hidden_input) &&
                    (!call.node.is("LSTM") || is_given(graph::initial_cell_input));
    if (probe_.axes[steps].prime == 1 && !is_one_frame_)
        refuse("the input has no axis of steps: the node takes each of its rows for a sequence of "
               "one step, and does not go on from given states");
}

Values Follower::recurrent(Call &call) {
    const Value &input = call[graph::sequence_input];
    const Value &hidden_weights = call[graph::hidden_weights_input];
    const graph::RecurrentSettings settings(
        call, hidden_weights.rank() != 0 ? hidden_weights.shape.back() : 1);
    if (tracer_.tip_is_tokens) refuse("it reads token ids");
    const Row row = tracer_.tip_in(tracer_.trace_of(input));
    if (row.moment != Moment::every_step) refuse("it reads a step that was picked");
    const auto [step_count, row_count] = steps_and_rows_of(input, settings.is_batch_first);
    is_step_hidden_ = false;
    ++nodes_followed; // so that the guess with the right axes gives the reason

    const bool uses_lengths =
        takes_lengths(call, {step_count, input.shape[settings.is_batch_first ? 1 : 0]});
    if (tracer_.uses_lengths.value_or(uses_lengths) != uses_lengths)
        refuse("only some of the recurrent nodes have sequence_lens");
    tracer_.uses_lengths = uses_lengths;

    LayerDraft layer = recurrent_draft(call.node, settings, call.inputs);
    if (layer.input_size != row.width)
        graph::reject("its weights read ", layer.input_size, " numbers, but its input has ",
                      row.width);
    add_initial_states(layer, call.node, settings, call.inputs);
    take_given_states(call, settings.direction);
    tracer_.add_layer(std::move(layer));
    links_.recurrent.push_back(std::ranges::max(call.node.outputs));

    const int64_t directions = settings.direction_count();
    const int64_t units = settings.unit_count;
    const Shape sequence = settings.is_batch_first
                               ? Shape{row_count, step_count, directions, units}
                               : Shape{step_count, directions, row_count, units};
    const Shape state = settings.is_batch_first ? Shape{row_count, directions, units}
                                                : Shape{directions, row_count, units};
    Values outputs{tracer_.advance(sequence, places_in(sequence, probe_), Moment::every_step,
                                   settings.direction)};
    outputs.push_back(tracer_.tip_at(state, places_in(state, probe_), Moment::final_state));
    if (call.node.is("LSTM"))
        outputs.push_back(tracer_.trace({Origin::Kind::final_cell}, state, places_in(state, probe_),
                                        Moment::final_state));
    return outputs;
}

// ---- The outputs ----

bool Follower::is_state(const Trace &trace) const {
    return std::ranges::all_of(trace.elements, [&](const Element &each) {
        const Origin &origin = tracer_.origin_of(each);
        return origin.kind == Origin::Kind::final_cell ||
               (origin.direction && each.moment == Moment::final_state);
    });
}

Moment Follower::follow_outputs(const Values &outputs) {
    ++nodes_followed;
    const std::vector<graph::Port> &ports = plan.model->network.outputs;
    std::optional<size_t> result;
    for (size_t index = 0; index < outputs.size(); ++index) {
        if (!outputs[index].is_constant() && is_state(tracer_.trace_of(outputs[index]))) continue;
        if (result)
            refuse("the outputs ", in_quotes(ports[*result].name), " and ",
                   in_quotes(ports[index].name),
                   " are both results, but a chain has one, and its final states");
        result = index;
    }
    if (!result) return follow_states(outputs);
    links_.result = ports[*result].name;
    try {
        const Trace trace = tracer_.trace_of(outputs[*result]);
        const Moment moment = tracer_.tip_in(trace).moment;
        check_axes(outputs[*result], trace.places);
        return moment;
    } catch (const Error &error) {
        refuse("the output ", in_quotes(links_.result), ": ", error.what());
    }
}

// A bare node's directions lie before its rows, and come out beside its units.
void Follower::check_axes(const Value &result, const Places &places) const {
    const bool is_bare =
        std::ranges::any_of(plan.model->network.nodes, [&](const graph::Node &node) {
            return node.is_recurrent() && std::ranges::count(node.outputs, links_.result) != 0;
        });
    const Place none{SIZE_MAX, 0};
    const bool are_joined = places[steps].value_or(none).axis == places[rows].value_or(none).axis;
    const std::optional<Place> of_steps =
        are_joined && probe_.axes[steps].is_single() ? std::nullopt : places[steps];
    const std::optional<Place> of_rows =
        probe_.axes[rows].is_single() ? std::nullopt : places[rows];
    const auto is_features = [&](int64_t size) { return size != 1 && !probe_.is_free(size); };
    for (const std::optional<Place> &place : {of_steps, of_rows})
        if (place && !is_bare &&
            std::ranges::any_of(std::span(result.shape).first(place->axis), is_features))
            refuse("its features do not come after the steps and the rows");
    if (rows_come_first({of_steps, of_rows}) == !guess_.is_batch_first)
        refuse("it has the steps and the rows in another order than the input");
}

// With only states for outputs, the result is the last layer's hidden one.
Moment Follower::follow_states(const Values &outputs) {
    for (const Value &output : outputs) {
        Trace own = tracer_.trace_of(output);
        std::erase_if(own.elements, [&](const Element &each) { return !tracer_.is_tip(each); });
        if (std::ssize(own.elements) != tracer_.width()) continue;
        if (!takes_states_ && output.rank() != 0 && !probe_.is_free(output.shape.back()) &&
            output.shape.back() > tracer_.width())
            refuse("an output joins several final states");
        return tracer_.tip_in(own).moment;
    }
    refuse("no output holds all of the last layer's output, or of its final hidden state");
}

} // namespace rnnc::chain
