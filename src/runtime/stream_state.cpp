#include "runtime/stream_state.hpp"

namespace rnnc {

using stream::Form;
using stream::Gauge;
using stream::Memory;

// A ring has room for its past twice, so that a chunk which fails has overwritten none of it.
StreamState::StreamState(std::shared_ptr<const Form> form)
    : clocks(form->rows), form_(std::move(form)), gauges_(form_->gauges.size()) {
    int64_t total = 0;
    for (const Memory &memory : form_->memories) {
        const auto &[type, shape, timing, rows] = memory.layout;
        const int64_t capacity = timing ? 2 * memory.past() : 1;
        const int64_t step_bytes = bytes_of(type, shape);
        check_size("the memory for the stream's past, in bytes,", total += capacity * step_bytes, 0,
                   max_graph_bytes);
        AlignedBuffer own((capacity * step_bytes + graph::Block::slack_bytes) / float_bytes);
        const graph::Ring ring{reinterpret_cast<std::byte *>(own.data()), step_bytes, capacity};
        memories_.push_back({std::move(own), ring, RowRuns(type, shape, rows, form_->rows)});
    }
    for (const stream::Layout &output : form_->outputs) {
        summaries_.emplace_back(output.type);
        if (!output.timing) summaries_.back().take_shape(output.shape);
    }
    reset();
}

bool StreamState::change_form(const std::shared_ptr<const Form> &other) {
    const auto is_same = [](const Memory &left, const Memory &right) {
        return left.layout.type == right.layout.type && left.layout.shape == right.layout.shape &&
               left.past() == right.past() && left.order == right.order && left.node == right.node;
    };
    if (other->rows != form_->rows || other->period != form_->period ||
        other->lead != form_->lead ||
        !std::ranges::equal(other->memories, form_->memories, is_same) ||
        !std::ranges::equal(other->outputs, form_->outputs,
                            [](const auto &left, const auto &right) {
                                return left.timing ? right.timing.has_value()
                                                   : !right.timing && left.type == right.type &&
                                                         left.shape == right.shape;
                            }))
        return false;
    gauges_ = std::vector<AlignedBuffer>(other->gauges.size());
    form_ = other;
    return true;
}

void StreamState::reset() {
    for_each_summary([](size_t, std::byte *start, const RowRuns &runs) { runs.clear(0, start); });
    for (int64_t row = 0; row < form_->rows; ++row) reset_row(row);
}

void StreamState::reset_row(int64_t row) {
    clocks[row] = {-form_->lead};
    for_each_summary([&](size_t, std::byte *start, const RowRuns &runs) {
        if (runs.rows == form_->rows) runs.clear(row, start);
    });
    for (size_t index = 0; index < memories_.size(); ++index) {
        const Held &held = memories_[index];
        const Memory &memory = form_->memories[index];
        for (int64_t age = 1; age <= memory.past(); ++age)
            held.runs.for_each(row, [&, step = held.step(age)](int64_t at) {
                std::fill_n(reinterpret_cast<float *>(step + at), held.runs.bytes / float_bytes,
                            memory.filler);
            });
    }
}

void StreamState::transfer(StateArchive &archive, std::optional<int64_t> row) {
    for (Clock &clock : row ? std::span(clocks).subspan(*row, 1) : std::span(clocks)) {
        clock.position = archive.integer(clock.position, -form_->lead, Clock::never);
        clock.end = archive.integer(clock.end, 0, Clock::never);
    }
    for_each_summary([&](size_t, std::byte *start, const RowRuns &runs) {
        if (!row)
            archive.bytes(start, runs.count * runs.rows * runs.bytes);
        else
            runs.for_each(*row, [&](int64_t at) { archive.bytes(start + at, runs.bytes); });
    });
    for (size_t index = 0; index < memories_.size(); ++index) {
        const Held &held = memories_[index];
        for (int64_t age = form_->memories[index].past(); age > 0; --age) {
            std::byte *step = held.step(age);
            if (row)
                held.runs.for_each(*row,
                                   [&](int64_t at) { archive.bytes(step + at, held.runs.bytes); });
            else
                archive.bytes(step, held.ring.step_bytes);
        }
    }
}

void StreamState::reserve_gauges(int64_t periods) {
    for (size_t index = 0; index < gauges_.size(); ++index)
        gauges_[index] = AlignedBuffer(form_->rows * form_->gauges[index].count_for(periods) +
                                       graph::Block::slack_bytes / float_bytes);
}

void StreamState::add_places(stream::ChunkPlaces &places, bool with_gauges) {
    for (Held &held : memories_) places.memories.push_back(&held.ring);
    for (const AlignedBuffer &gauge : std::span(gauges_).first(with_gauges ? gauges_.size() : 0))
        places.gauges.push_back(reinterpret_cast<std::byte *>(gauge.data()));
}

void StreamState::set_gauges(int64_t periods) {
    // Past this, nothing but the distance to the end matters, and products cannot overflow.
    constexpr int64_t far = int64_t{1} << 30;
    for (size_t index = 0; index < gauges_.size(); ++index) {
        const Gauge &gauge = form_->gauges[index];
        const stream::Timing &source = gauge.source;
        float *const numbers = gauges_[index].data();
        size_t count = 0;
        for (const auto [position, end] : clocks) {
            const int64_t begun = std::min(position, far) * source.rate - source.delay;
            const int64_t left =
                std::clamp(end - position, -far, far) * source.rate + source.extra + source.delay;
            if (gauge.kind == Gauge::Kind::has_begun) {
                numbers[count++] = begun > 0 ? 1 : 0;
                continue;
            }
            const auto taps_before = [&](int64_t distance) {
                return std::min(divide_up(std::max<int64_t>(distance, 0), gauge.dilation),
                                gauge.taps);
            };
            for (int64_t step = 0; step < periods * source.rate; step += gauge.stride)
                numbers[count++] = static_cast<float>(
                    std::max<int64_t>(taps_before(left - step) - taps_before(-begun - step), 0));
        }
    }
}

void StreamState::advance(int64_t periods, std::span<const graph::PortValue> next_states,
                          std::span<const uint8_t> is_active) {
    const bool are_all_active = std::ranges::count(is_active, 0) == 0;
    for (size_t index = 0; index < memories_.size(); ++index) {
        Held &held = memories_[index];
        const Memory &memory = form_->memories[index];
        if (!memory.layout.timing) {
            const std::byte *next = next_states.front().start();
            next_states = next_states.subspan(1);
            if (are_all_active) std::memcpy(held.ring.start, next, held.ring.step_bytes);
            for (int64_t row = 0; row < form_->rows && !are_all_active; ++row)
                if (is_active[row] != 0) held.runs.copy(row, next, held.ring.start);
            continue;
        }
        const int64_t steps = std::min(periods * memory.layout.timing->rate, memory.past());
        held.ring.position += steps;
        if (held.ring.position >= held.ring.capacity) held.ring.position -= held.ring.capacity;
        for (int64_t row = 0; row < form_->rows && !are_all_active; ++row)
            if (is_active[row] == 0) held.move_past(row, memory.past(), steps);
    }
    for (int64_t row = 0; row < form_->rows; ++row)
        if (is_active[row] != 0)
            clocks[row].position = std::min(clocks[row].position + periods, Clock::never / 2);
}

void StreamState::take_summaries(std::span<const graph::PortValue> outputs,
                                 std::span<const uint8_t> is_active) {
    for_each_summary([&](size_t index, std::byte *start, const RowRuns &runs) {
        for (int64_t row = 0; row < runs.rows; ++row)
            if (runs.rows == 1 || is_active[row] != 0)
                runs.copy(row, outputs[index].start(), start);
    });
}

int64_t StreamState::bytes() const {
    int64_t total = 0;
    for (const StagedPort &summary : summaries_) total += summary.bytes();
    for (const Held &held : memories_) total += held.memory.bytes();
    for (const AlignedBuffer &gauge : gauges_) total += gauge.bytes();
    return total;
}

} // namespace rnnc
