// The part of Follower that gives a stream its memories and its gauges.
#include "stream/follower.hpp"

#include <numeric>

namespace rnnc::stream {

// A memory or a gauge needs the steps, and each row, by themselves.
void Follower::check_apart(const Layout &layout) const {
    if (layout.timing && layout.timing->outer != 1)
        prevent("needs the past of a tensor whose steps share an axis with its rows or features");
    check_has_rows(layout, step_ != nullptr ? node().mention() : "outputs");
}

size_t Follower::add_memory(const Fact &fact, int64_t taps, int64_t dilation, bool has_channels) {
    check_apart(fact);
    const Timing timing = fact.timing.value_or(Timing{});
    Memory memory{fact, graph::in_order(fact.shape.size()), taps, dilation};
    Axes &order = memory.order;
    if (has_channels) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
    auto *steps = std::ranges::find(order, timing.axis);
    std::rotate(order.begin(), steps, steps + 1);
    Layout &layout = memory.layout;
    for (size_t place = 0; place < order.size(); ++place) {
        layout.shape[place] = place == 0 ? 1 : fact.shape[order[place]];
        if (layout.rows && fact.rows && order[place] == fact.rows->axis) layout.rows->axis = place;
    }
    check_size("the number of elements in the past of a tensor",
               checked_product(graph::count_of(layout.shape), memory.past()), 0,
               graph::max_tensor_elements);
    if (timing.delay < 0) {
        const bool is_filled = fact.head && (!is_wide_integer(fact.type) || fact.head == 0.0F);
        memory.filler = is_filled ? fact.head.value_or(0) : 0;
        needs_lead_ = needs_lead_ || !is_filled;
    }
    memory.node = step_ != nullptr ? step_->node : nullptr;
    form_.memories.push_back(std::move(memory));
    return form_.memories.size() - 1;
}

size_t Follower::add_gauge(const Gauge &gauge, const Layout &layout) {
    check_apart(layout);
    form_.gauges.push_back(gauge);
    return form_.gauges.size() - 1;
}

void Follower::lag(Track &track, int64_t steps) {
    if (steps == 0) return;
    if (!track.fact.is_uniform) {
        const size_t memory = add_memory(track.fact, 2, steps, false);
        track.changes.emplace_back(
            [memory, axis = track.timing().axis](Chunk &chunk, const Value &value) {
                return chunk.with_past(value, memory).steps.sliced(axis, 0, value.shape[axis]);
            });
    }
    track.timing().delay += steps;
}

// What a chunk holds from before the tensor's start, or past its end, becomes the filler.
void Follower::mask(Track &track, float filler) {
    const Timing &timing = track.timing();
    form_.settling = std::max(form_.settling, periods_to_hold(timing.delay, timing.rate));
    const Layout layout = track.fact;
    const size_t gauge = add_gauge({Gauge::Kind::taps_within, timing}, layout);
    track.changes.emplace_back([=](Chunk &chunk, const Value &value) {
        return chunk.is_at_an_end() ? choose(chunk.builder, chunk.gauge(gauge, layout), value,
                                             graph::scalar(filler, value.type))
                                    : value;
    });
}

// A negative size cuts.
void Follower::pad(Track &track, int64_t before, int64_t after, float filler) {
    Timing &timing = track.timing();
    timing.delay -= std::min<int64_t>(before, 0);
    timing.extra += std::min<int64_t>(before, 0) + std::min<int64_t>(after, 0);
    if (before <= 0 && after <= 0) return;
    track.fact.is_uniform = false;
    // Until a step has come, it is not known whether the padding stands in its place.
    if (after > 0) lag(track, std::max<int64_t>(-timing.delay - timing.extra, 0));
    mask(track, filler);
    if (before > 0 && timing.delay >= 0) track.fact.head = filler;
    if (before > 0 && track.fact.head != filler) track.fact.head.reset();
    timing.delay -= std::max<int64_t>(before, 0);
    timing.extra += std::max<int64_t>(before, 0) + std::max<int64_t>(after, 0);
    lead_ = std::max(lead_, periods_to_hold(-timing.delay, timing.rate));
}

// A chunk has the windows whose last tap it holds.
std::function<Chunk::WithPast(Chunk &, const Value &)>
Follower::slide(Track &track, int64_t taps, int64_t dilation, int64_t stride, bool has_channels) {
    Timing &timing = track.timing();
    if (timing.outer != 1) check_apart(track.fact);
    if (timing.rate % stride != 0) throw NeedsLongerPeriod{stride / std::gcd(stride, timing.rate)};
    const int64_t past = (taps - 1) * dilation;
    const int64_t delay = periods_to_hold(timing.delay + past + 1 - stride, stride);
    const int64_t skipped = past + timing.delay - delay * stride;
    const bool is_uniform = track.fact.is_uniform;
    const std::optional<size_t> memory =
        past != 0 && !is_uniform
            ? std::optional(add_memory(track.fact, taps, dilation, has_channels))
            : std::nullopt;
    auto input = [=, axis = timing.axis](Chunk &chunk, const Value &given) {
        Chunk::WithPast all{track(chunk, given), dilation};
        if (memory) all = chunk.with_past(all.steps, *memory);
        // Its past is like any of its steps.
        if (is_uniform)
            all.steps = all.steps.picked(axis, 0).with_new_axis(axis, given.shape[axis] + past);
        all.steps = all.steps.sliced(axis, skipped, all.steps.shape[axis] - skipped);
        return all;
    };
    timing.rate /= stride;
    timing.delay = delay;
    return input;
}

Fact Follower::align(std::map<size_t, Track> &tracks) {
    Track &latest =
        std::ranges::max_element(tracks, {}, [](auto &entry) {
            return std::pair(!entry.second.fact.is_uniform, entry.second.timing().delay);
        })->second;
    for (auto &[index, track] : tracks) {
        if (track.fact.is_uniform) continue;
        if (track.timing().outer != latest.timing().outer ||
            track.timing().rate != latest.timing().rate)
            prevent("joins tensors whose steps do not lie alike");
        lag(track, latest.timing().delay - track.timing().delay);
    }
    return latest.fact;
}

} // namespace rnnc::stream
