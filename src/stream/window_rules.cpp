// The rules of the operators whose windows reach back along the steps.
#include "stream/follower.hpp"

#include <numeric>

namespace rnnc::stream {
namespace {

using graph::Call;
using graph::Operator;
using graph::Window;

// What stands for the padding, as the node's input holds it.
std::optional<float> filler_of(const Call &call) {
    if (call.node.is("MaxPool")) return -INFINITY;
    const bool has_zero_point =
        (call.node.is("ConvInteger") || call.node.is("QLinearConv")) && call.has(2);
    return has_zero_point ? single_number(call[2]) : 0;
}

} // namespace

// Codecs pad their input to a multiple of the next stride, which is a constant once the period is
// one.
void Follower::suit_period_to_readers() const {
    const Timing timing = input(0).timing.value_or(Timing{});
    for (const Step &reader : graph_->steps) {
        if (reader.inputs.empty() || reader.inputs.front() != step_->outputs.front()) continue;
        const Shape strides =
            graph::Attributes(*reader.node).take_integers("strides").value_or(Shape{});
        const size_t index = timing.axis - graph::first_spatial_axis;
        if (index < strides.size() && strides[index] > 1 && timing.rate % strides[index] != 0)
            throw NeedsLongerPeriod{strides[index] / std::gcd(strides[index], timing.rate)};
    }
}

void Follower::windowing() {
    allow_lengths();
    if (!has_steps(0) || tracks_of_inputs().size() != 1) prevent("has steps among its weights");
    Track track{input(0)};
    const size_t axis = track.timing().axis;
    if (axis < graph::first_spatial_axis) return step_by_step();
    Call call = probes_.shorter.call_of(node());
    const Window window = graph::windows_of(call)[axis - graph::first_spatial_axis];
    const std::optional<float> filler = filler_of(call);
    if (!filler) prevent("has a zero point that is no constant");
    const int64_t covered = (window.count - 1) * window.stride + window.span();
    const int64_t after = covered - window.before - call[0].shape[axis];
    pad(track, window.before, std::max<int64_t>(after, 0), *filler);
    const Timing padded = track.timing();
    const auto input = slide(track, window.taps, window.dilation, window.stride, true);
    give_steps(0, track.fact);

    // An average leaves some of the padding out of its count.
    std::optional<size_t> gauge;
    Layout result = output(0);
    result.timing = track.timing();
    const bool counts_padding = call.take_flag("count_include_pad");
    const int64_t early = counts_padding ? 0 : window.before;
    const int64_t late = std::max<int64_t>(after - (counts_padding ? window.after : 0), 0);
    if (node().is("AveragePool") && (early > 0 || late > 0)) {
        Timing counted = padded;
        counted.delay = track.timing().delay * window.stride + early;
        counted.extra -= early + late;
        form_.settling =
            std::max(form_.settling, divide_up(std::max<int64_t>(counted.delay, 0), counted.rate));
        gauge = add_gauge(
            {Gauge::Kind::taps_within, counted, window.taps, window.dilation, window.stride},
            result);
    }
    rewrite([=](Chunk &chunk, Call &own, const Operator &op) {
        const auto [steps, dilation] = input(chunk, own[0]);
        own.inputs[0] = steps;
        const graph::StepWindow streamed{axis, dilation, 0, result.shape_for(chunk.periods)[axis],
                                         gauge && chunk.is_at_an_end() ? chunk.gauge(*gauge, result)
                                                                       : Value()};
        own.step_window = &streamed;
        return op.lower(own);
    });
}

// A step's last taps overlap what later steps give, so a chunk has the places of its first `stride`
// alone. The rest are computed again, from the past.
void Follower::transposed_windowing() {
    allow_lengths();
    if (!has_steps(0) || tracks_of_inputs().size() != 1) prevent("has steps among its weights");
    Track track{input(0)};
    const size_t axis = track.timing().axis;
    if (axis < graph::first_spatial_axis) return step_by_step();
    Call call = probes_.shorter.call_of(node());
    const Window window = graph::windows_of(call)[axis - graph::first_spatial_axis];
    const int64_t past = (window.span() - 1) / window.stride;
    const bool is_dilated = window.stride == 1;
    pad(track, past, past + 1, 0);
    const auto input = slide(track, is_dilated ? window.taps : past + 1,
                             is_dilated ? window.dilation : 1, 1, true);
    Timing &timing = track.timing();
    timing.rate *= window.stride;
    timing.delay = timing.delay * window.stride + window.before;
    give_steps(0, track.fact);
    rewrite([=, rate = timing.rate](Chunk &chunk, Call &own, const Operator &op) {
        const auto [steps, dilation] = input(chunk, own[0]);
        const int64_t count = rate * chunk.periods;
        own.inputs[0] = steps;
        const graph::StepWindow streamed{axis,
                                         is_dilated ? dilation : window.dilation,
                                         steps.shape[axis] * window.stride - count,
                                         count,
                                         {}};
        own.step_window = &streamed;
        return op.lower(own);
    });
}

// The signal is [rows, samples, 1 or 2].
void Follower::framing() {
    allow_lengths();
    if (!has_steps(0) || tracks_of_inputs().size() != 1) prevent("has steps in its window");
    Track track{input(0)};
    if (track.timing().axis == 0) return step_by_step();
    Call call = probes_.shorter.call_of(node());
    const int64_t length = call.has(3) ? call.single_integer(3) : call.has(2) ? call[2].count() : 0;
    if (length == 0) prevent("takes all the steps as one frame");
    const auto input = slide(track, length, 1, call.single_integer(1), false);
    give_steps(0, track.fact);
    rewrite([input](Chunk &chunk, Call &own, const Operator &op) {
        own.inputs[0] = input(chunk, own[0]).steps;
        return op.lower(own);
    });
}

// As a transposed convolution, of [..., frames, a frame's samples].
void Follower::overlapping() {
    Track track{input(0)};
    const size_t axis = track.timing().axis;
    const Shape &shape = track.fact.shape;
    if (axis + 2 < shape.size()) return step_by_step();
    if (axis + 1 == shape.size()) prevent("takes all the steps as one frame");
    const int64_t stride = graph::Attributes(node()).take_integer("frame_step");
    if (stride > shape.back()) prevent("leaves gaps between its frames");
    const int64_t past = (shape.back() - 1) / stride;
    pad(track, past, past + 1, 0);
    const auto input = slide(track, past + 1, 1, 1, false);
    Timing &timing = track.timing();
    timing.rate *= stride;
    timing.delay *= stride;
    give_steps(0, track.fact);
    rewrite([=, rate = timing.rate](Chunk &chunk, Call &own, const Operator &op) {
        own.inputs[0] = input(chunk, own[0]).steps;
        return Values{op.lower(own).front().sliced(axis, past * stride, rate * chunk.periods)};
    });
}

} // namespace rnnc::stream
