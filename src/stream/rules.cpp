// The rules of the operators that need no past. An operator without a rule cannot stream.
#include "stream/follower.hpp"

#include <numeric>

namespace rnnc::stream {
namespace {

using graph::Call;
using graph::Operator;

bool is_among(const Operator *op, graph::Operators family) {
    return std::ranges::any_of(family, [&](const Operator &each) { return &each == op; });
}

int64_t count_after(const Shape &shape, size_t axis) {
    return graph::count_of(std::span(shape).subspan(axis + 1));
}

} // namespace

Follower::Rule Follower::rule_of_node() const {
    static constexpr auto by_names = std::to_array<std::pair<std::string_view, Rule>>({
        {"Identity Transpose", &Follower::rearranging},
        {"Reshape Flatten Squeeze Unsqueeze", &Follower::reshaping},
        {"ConstantOfShape Expand Tile", &Follower::spreading},
        {"Slice", &Follower::slicing},
        {"Pad", &Follower::padding},
        {"Concat", &Follower::joining},
        {"Resize", &Follower::resizing},
        {"Split Trilu LRN DFT Gather GatherElements GatherND Scatter ScatterElements ScatterND "
         "ReverseSequence",
         &Follower::indexing},
        {"Conv ConvInteger QLinearConv MaxPool AveragePool", &Follower::windowing},
        {"ConvTranspose", &Follower::transposed_windowing},
        {"STFT", &Follower::framing},
        {"OverlapAdd", &Follower::overlapping},
        {"Scan", &Follower::scanning},
        {"CumSum", &Follower::accumulating},
    });
    for (const auto &[names, rule] : by_names)
        if (std::ranges::count(split(names, ' '), step_->op->name) != 0) return rule;
    if (is_among(step_->op, graph::recurrent_operators())) return &Follower::recurring;
    for (const graph::Operators family :
         {graph::elementwise_operators(), graph::reducing_operators(), graph::product_operators(),
          graph::quantizing_operators()})
        if (is_among(step_->op, family)) return &Follower::step_by_step;
    return nullptr;
}

std::map<size_t, Track> Follower::tracks_of_inputs() const {
    std::map<size_t, Track> tracks;
    for (size_t index = 0; index < step_->inputs.size(); ++index)
        if (has_steps(index)) tracks[index] = {input(index)};
    return tracks;
}

// The node takes each step by itself, unless one of its sums grows with them.
void Follower::step_by_step() {
    node().is("Split") ? allow_fixed_sizes() : allow_lengths();
    each_step_alone();
}

void Follower::each_step_alone() {
    if (shorter_->depths != longer_->depths) prevent("sums or compares over all the steps");
    std::map<size_t, Track> tracks = tracks_of_inputs();
    const Fact source = align(tracks);
    for (size_t index = 0; index < shorter_->outputs.size(); ++index) {
        give_steps(index, source);
        const size_t axis = growth_of(index).value_or(std::pair(0, 0)).first;
        for (auto &[at, track] : tracks)
            if (track.fact.shape[track.timing().axis] != shorter_->outputs[index].shape[axis])
                prevent("works on all the steps at once");
    }
    rewrite([tracks](Chunk &chunk, Call &call, const Operator &op) {
        for (const auto &[index, track] : tracks) call.inputs[index] = track(chunk, call[index]);
        return op.lower(call);
    });
}

void Follower::rearranging() { give_steps(0, input(0), input(0).head); }

void Follower::open_exported_length() {
    const Timing timing = input(0).timing.value_or(Timing{});
    Shape sizes = probes_.shorter.call_of(node()).integers(1).value_or(Shape{});
    if (sizes != probes_.longer.call_of(node()).integers(1)) return;
    Shape exported = input(0).shape;
    const int64_t length = exported[timing.axis] =
        timing.outer *
        (checked_product(probes_.exported_steps, timing.rate) / form_.period + timing.extra);
    if (length <= 0 || std::ranges::count(sizes, length) == 0) return;
    // The sizes that it gives at the exported length.
    const Shape given = sizes;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (sizes[axis] <= 0)
            sizes[axis] = sizes[axis] == 0 && axis < exported.size() ? exported[axis] : 1;
    if (const auto *open = std::ranges::find(given, -1); open != given.end())
        sizes[open - given.begin()] =
            graph::count_of(exported) / std::max<int64_t>(graph::count_of(sizes), 1);
    Axes places;
    for (size_t axis = 0; axis < sizes.size(); ++axis)
        if (sizes[axis] == length && graph::count_of(std::span(sizes).first(axis)) ==
                                         graph::count_of(std::span(exported).first(timing.axis)))
            places.push_back(axis);
    if (places.size() == 1 && given[places.front()] == length)
        throw NeedsOpening{&node(), {timing.axis, places.front()}};
}

// In the order of the elements, as many runs of steps come before each other as did.
void Follower::reshaping() {
    allow_lengths({1});
    Track track{input(0)};
    const auto growth = growth_of(0);
    if (!growth || !has_steps(0)) prevent("works on all the steps at once");
    const Shape &shape = shorter_->outputs.front().shape;
    const auto [axis, slope] = *growth;
    const Timing &timing = track.timing();
    int64_t outer = 1;
    int64_t delay = 0;
    // Where it takes in other axes, its steps may differ.
    const bool keeps_axis =
        shape[axis] == track.fact.shape[timing.axis] &&
        count_before(shape, axis) == count_before(track.fact.shape, timing.axis);
    if (!keeps_axis && !single_number(shorter_->inputs.front())) track.fact.is_uniform = false;
    if (!track.fact.is_uniform) {
        const int64_t runs = count_before(track.fact.shape, timing.axis) * timing.outer;
        const int64_t earlier = count_before(shape, axis);
        const int64_t old_width = count_after(track.fact.shape, timing.axis);
        const int64_t width = count_after(shape, axis);
        if (earlier == 0 || width == 0 || runs == 0 || runs % earlier != 0 ||
            slope % (runs / earlier) != 0 || shape[axis] % (runs / earlier) != 0)
            prevent("mixes the steps with another axis");
        outer = runs / earlier;
        // A chunk must start with a whole step of the result.
        const int64_t group = width / std::gcd(width, old_width);
        lag(track, (group - timing.delay % group) % group);
        delay = timing.delay * old_width / width;
    }
    Fact source = track.fact;
    source.timing = {axis, outer, slope / outer, delay};
    give_steps(0, source, source.head);
    rewrite([track, result = Layout{{}, shape, source.timing}](Chunk &chunk, Call &call,
                                                               const Operator &) {
        return Values{
            chunk.builder.reshaped(track(chunk, call[0]), result.shape_for(chunk.periods))};
    });
}

// What has no steps of its own may be repeated for each, as a first state or a condition is.
void Follower::spreading() {
    const bool is_constant = node().is("ConstantOfShape");
    const size_t sizes = is_constant ? 0 : 1;
    allow_lengths({sizes});
    const auto [axis, slope] = growth_of(0).value_or(std::pair(0, 0));
    const Shape &shape = shorter_->outputs.front().shape;
    if (has_steps(sizes) || slope <= 0) prevent("works on all the steps at once");
    Fact source = input(0);
    if (!has_steps(0)) {
        if (node().is("Tile") && shorter_->inputs.front().shape[axis] != 1)
            prevent("repeats several elements along the steps");
        source = {};
        source.timing = {axis, 1, slope};
        source.is_uniform = true;
    }
    give_steps(0, source);
    const bool has_own = has_steps(0);
    const Layout result{{}, shape, Timing{axis, 1, slope}};
    rewrite([=](Chunk &chunk, Call &call, const Operator &op) {
        Shape own = result.shape_for(chunk.periods);
        if (call.node.is("Tile")) {
            const int64_t steps = own[axis];
            own = chunk.builder.known_integers(call[1]);
            own[axis] = has_own ? 1 : steps;
        }
        call.inputs[sizes] = graph::integer_constant(own);
        return op.lower(call);
    });
}

// Each chunk ends with the last step so far.
void Follower::picking_last_step(const std::function<Value(Chunk &, Call &, Value)> &rest) {
    const Timing timing = input(0).timing.value_or(Timing{});
    if (timing.outer != 1) prevent("works on all the steps at once");
    give_summary(0, input(0), false);
    rewrite([rest, axis = timing.axis](Chunk &chunk, Call &call, const Operator &) {
        return Values{rest(chunk, call, call[0].sliced(axis, call[0].shape[axis] - 1, 1))};
    });
}

void Follower::slicing() {
    allow_lengths({1, 2});
    if (!has_steps(0)) prevent("works on all the steps at once");
    Track track{input(0)};
    const size_t axis = track.timing().axis;
    Call call = probes_.shorter.call_of(node());
    Call longer_call = probes_.longer.call_of(node());
    std::vector<graph::Cut> cuts = graph::cuts_of(call);
    const std::vector<graph::Cut> longer_cuts = graph::cuts_of(longer_call);
    const size_t at = std::ranges::find(cuts, axis, &graph::Cut::axis) - cuts.begin();
    for (size_t other = 0; other < cuts.size(); ++other)
        if (other != at && cuts[other] != longer_cuts[other])
            prevent("cuts another axis by the number of steps");
    const graph::Bounds all{0, INT64_MAX, 1};
    const graph::Bounds bounds = at < cuts.size() ? cuts[at].bounds : all;
    const graph::Bounds longer = at < cuts.size() ? longer_cuts[at].bounds : all;
    if (at < cuts.size()) cuts.erase(cuts.begin() + static_cast<int64_t>(at));
    const auto rest = [cuts](Chunk &chunk, Call & /*call*/, Value value) {
        for (const graph::Cut &cut : cuts)
            value = chunk.builder.sliced(value, cut.axis, cut.bounds);
        return value;
    };

    const int64_t size = call[0].shape[axis];
    const int64_t longer_size = longer_call[0].shape[axis];
    const int64_t first = graph::clamped(bounds.start, size, 0, size);
    const int64_t longer_first = graph::clamped(longer.start, longer_size, 0, longer_size);
    const int64_t count = shorter_->outputs.front().shape[axis];
    if (bounds.step < 0) prevent("reverses the steps");
    if (count == 0) fail_as_probes_did();
    if (count == 1 && first == size - 1 && longer_first == longer_size - 1)
        return picking_last_step(rest);
    if (first != longer_first || (bounds.start == longer.start && bounds.start < 0 &&
                                  bounds.start > -graph::max_tensor_elements))
        prevent("counts its first step from the end");
    if (bounds.end == longer.end && bounds.end > 0 && bounds.end < graph::max_tensor_elements)
        prevent("ends at the step ", bounds.end, ", however many there are");
    if (track.timing().outer != 1 && count != size) check_apart(track.fact);

    pad(track, -first, 0, 0);
    const auto input = bounds.step > 1 ? slide(track, 1, 1, bounds.step, false) : nullptr;
    give_steps(0, track.fact, track.fact.head);
    rewrite([=](Chunk &chunk, Call &own, const Operator &) {
        const Value steps = input ? chunk.builder.sliced(input(chunk, own[0]).steps, axis,
                                                         {0, INT64_MAX, bounds.step})
                                  : own[0];
        return Values{rest(chunk, own, steps)};
    });
}

void Follower::padding() {
    if (has_steps(0) && input(1).kind == Fact::Kind::length) suit_period_to_readers();
    allow_fixed_sizes();
    if (!has_steps(0) || has_steps(2)) prevent("works on all the steps at once");
    Track track{input(0)};
    const size_t axis = track.timing().axis;
    Call call = probes_.shorter.call_of(node());
    graph::Padding padding = graph::padding_of(call);
    const int64_t before = std::exchange(padding.before[axis], 0);
    const int64_t after = std::exchange(padding.after[axis], 0);
    if (before == 0 && after == 0) return each_step_alone();
    const std::optional<float> filler = single_number(padding.filler);
    if (!padding.is_constant || !filler)
        prevent("pads the steps with other steps, or with no constant; pad them with zeros");
    if (track.timing().outer != 1) check_apart(track.fact);
    pad(track, before, after, *filler);
    give_steps(0, track.fact, track.fact.head == filler ? filler : std::nullopt);
    rewrite([=](Chunk &chunk, Call &own, const Operator &) {
        return Values{chunk.builder.padded(track(chunk, own[0]), padding.before, padding.after,
                                           padding.filler)};
    });
}

// Along the steps, only constants may be joined to them, which is padding.
void Follower::joining() {
    allow_lengths();
    std::map<size_t, Track> tracks = tracks_of_inputs();
    const size_t index = tracks.begin()->first;
    Track &track = tracks.begin()->second;
    const size_t axis = probes_.shorter.call_of(node()).take_axis(std::nullopt);
    if (axis != track.timing().axis) return step_by_step();
    if (tracks.size() != 1) prevent("puts one run of steps after another");
    for (size_t distance = 1; distance < shorter_->inputs.size(); ++distance) {
        for (const size_t other : {index - distance, index + distance}) {
            if (other >= shorter_->inputs.size() || shorter_->inputs[other].count() == 0) continue;
            const std::optional<float> filler = single_number(shorter_->inputs[other]);
            if (!filler) prevent("joins the steps to a tensor that is not one repeated constant");
            const int64_t size = shorter_->inputs[other].shape[axis];
            pad(track, other < index ? size : 0, other < index ? 0 : size, *filler);
        }
    }
    give_steps(0, track.fact, track.fact.head);
    rewrite([track, index](Chunk &chunk, Call &call, const Operator &) {
        return Values{track(chunk, call[index])};
    });
}

// Of its first input.
bool Follower::moves_along(size_t axis) {
    Call call = probes_.shorter.call_of(node());
    if (node().is("Trilu")) return axis + 2 >= call[0].rank();
    if (node().is("LRN")) return axis == 1;
    if (node().is("DFT")) return axis == graph::axis_of_transform(call);
    if (node().is("ReverseSequence"))
        return axis == call[0].checked_axis(call.take_integer("time_axis", 0));
    if (node().is("GatherND") || node().is("ScatterND"))
        return static_cast<int64_t>(axis) <
               call.take_integer("batch_dims", 0) + call[1].shape.back();
    return axis == call.take_axis(0);
}

// These move elements along some axes, of which the steps' must be none.
void Follower::indexing() {
    Call call = probes_.shorter.call_of(node());
    if (!has_steps(0) && (node().is("Gather") || node().is("GatherND"))) return step_by_step();
    if (!has_steps(0)) prevent("works on all the steps at once");
    const size_t axis = input(0).timing.value_or(Timing{}).axis;
    // These have an index for each element, and so for each step.
    const bool by_element =
        node().is("GatherElements") || node().is("Scatter") || node().is("ScatterElements");
    if (!moves_along(axis) && has_steps(1) == by_element) return step_by_step();
    const auto is_last = [&](const Record &record) {
        const std::optional<float> index = single_number(record.inputs[1]);
        return index == -1.0F || index == static_cast<float>(record.inputs[0].shape[axis] - 1);
    };
    if (!node().is("Gather") || axis != call.take_axis(0) || !is_last(*shorter_) ||
        !is_last(*longer_))
        prevent("moves elements from one step to another");
    picking_last_step(
        [axis, indices = call[1].shape](Chunk &chunk, Call & /*own*/, const Value &last) {
            return chunk.builder.gathered(last, axis,
                                          graph::scalar(0, DataType::s64).broadcast_to(indices));
        });
}

// Along the steps, it may only repeat each some times.
void Follower::resizing() {
    allow_lengths({3});
    const auto [axis, slope] = growth_of(0).value_or(std::pair(0, 0));
    Track track{input(0)};
    Call call = probes_.shorter.call_of(node());
    if (!has_steps(0) || slope <= 0 || tracks_of_inputs().size() != 1 ||
        track.timing().axis != axis)
        prevent("works on all the steps at once");
    const Shape &shape = shorter_->outputs.front().shape;
    const int64_t factor = shape[axis] / call[0].shape[axis];
    if (shape[axis] != factor * call[0].shape[axis] || !graph::resize_repeats(call, factor))
        prevent("interpolates between steps; only repeating each a whole number of times streams");
    track.timing().rate *= factor;
    track.timing().delay *= factor;
    give_steps(0, track.fact);
    const size_t rank = shape.size();
    const Axes axes = call.axes(graph::any_number, "axes", rank).value_or(graph::in_order(rank));
    if (!call.has(3) || call[3].count() == 0) return;
    if (std::ranges::count(axes, axis) != 0 &&
        call.take_text("keep_aspect_ratio_policy", "stretch") != "stretch")
        prevent("weighs the number of steps against the other sizes");
    const Layout result{{}, shape, track.timing()};
    rewrite([axes, result, step_axis = axis, given = call.builder.known_integers(call[3])](
                Chunk &chunk, Call &own, const Operator &op) {
        Shape sizes = given;
        for (size_t at = 0; at < axes.size(); ++at)
            if (axes[at] == step_axis) sizes[at] = result.shape_for(chunk.periods)[step_axis];
        own.inputs[3] = graph::integer_constant(sizes);
        return op.lower(own);
    });
}

} // namespace rnnc::stream
