// The part of StreamPorts that runs a staged chunk, piece by piece.
#include "runtime/stream_ports.hpp"

#include <bit>

namespace rnnc {
namespace {

using graph::PortValue;
using stream::Layout;

// Between some periods of a whole chunk, and a piece that has only those.
struct Share {
    Share(const Layout &layout, size_t axis, int64_t periods)
        : runs(graph::count_of(std::span(layout.shape).first(axis))),
          period_bytes(bytes_of(layout.type, std::span(layout.shape).subspan(axis + 1)) *
                       layout.timing.value_or(stream::Timing{}).rate),
          bytes(period_bytes * periods) {}

    int64_t runs;
    int64_t period_bytes;
    int64_t bytes; // of one of the piece's runs
};

} // namespace

void StreamPorts::run_chunk() {
    const stream::Form &form = state_->form();
    const auto length_of = [&](int64_t row) {
        return lengths_ != nullptr ? lengths_[row] / form.period : periods_;
    };
    for (const StagedPort &output : outputs_)
        if (lengths_ != nullptr && output.value.block)
            std::memset(output.value.start(), 0, bytes_of(output.value.type, output.value.shape));
    if (!flushes_) take_samples();
    if (form.lead != 0) compute_initial_pasts();
    for (int64_t done = 0;;) {
        int64_t periods = INT64_MAX;
        for (int64_t row = 0; row < form.rows; ++row) {
            is_active_[row] = length_of(row) > done ? 1 : 0;
            if (is_active_[row] != 0) periods = std::min(periods, length_of(row) - done);
        }
        if (periods == INT64_MAX) return;
        periods = piece_within(periods);
        run_piece(periods, done);
        done += periods;
    }
}

// An input's padding may hold anything, and even 0 may be no valid index or divisor.
void StreamPorts::take_samples() {
    const stream::Form &form = state_->form();
    int64_t row = 0;
    while (lengths_ != nullptr && row < form.rows && lengths_[row] == 0) ++row;
    for (size_t index = 0; index < inputs_.size() && row < form.rows; ++index) {
        const Layout &layout = form.inputs[index];
        const PortValue &whole = staged_[index].value;
        if (!layout.timing || !is_wide_integer(layout.type) || graph::count_of(whole.shape) == 0)
            continue;
        const RowRuns runs(layout.type, whole.shape, layout.rows, form.rows);
        std::memcpy(&samples_[index], whole.start() + row % runs.rows * runs.bytes,
                    sizeof(int64_t));
    }
}

// The rows that are about to start run up to their first step, on nothing but padding.
void StreamPorts::compute_initial_pasts() {
    for (;;) {
        int64_t periods = INT64_MAX;
        for (size_t row = 0; row < state_->clocks.size(); ++row) {
            const int64_t position = state_->clocks[row].position;
            is_active_[row] =
                position < 0 && periods_ != 0 && (lengths_ == nullptr || lengths_[row] != 0) ? 1
                                                                                             : 0;
            if (is_active_[row] != 0) periods = std::min(periods, -position);
        }
        if (periods == INT64_MAX) return;
        run_piece(piece_within(periods), std::nullopt);
    }
}

// Only a whole chunk gets a program of its own size, since that size is likely to come again.
int64_t StreamPorts::piece_within(int64_t periods) const {
    const stream::Form &form = state_->form();
    for (const int64_t cut : form.cuts)
        for (int64_t row = 0; row < form.rows; ++row)
            if (const int64_t position = state_->clocks[row].position;
                is_active_[row] != 0 && position < cut)
                periods = std::min(periods, cut - position);
    periods = std::min(periods, form.longest_piece);
    const bool is_prepared = periods_ <= prepared_;
    if (periods == (is_prepared ? prepared_ : periods_)) return periods;
    return static_cast<int64_t>(
        std::bit_floor<uint64_t>(is_prepared ? std::min(periods, prepared_) : periods));
}

const GraphExecutor::Bound &StreamPorts::program_for(Size size) {
    if (const auto found = programs_.find(size); found != programs_.end()) return found->second;
    const auto [periods, is_at_an_end] = size;
    const stream::Form &form = state_->form();
    constexpr size_t most_programs = 96;
    if (programs_.size() >= most_programs)
        std::erase_if(programs_, [&](const auto &entry) {
            return entry.first.first != prepared_ &&
                   !std::has_single_bit<uint64_t>(entry.first.first);
        });
    if (periods > piece_room_) {
        programs_.clear();
        piece_room_ = 0;
        const auto room = static_cast<int64_t>(std::bit_ceil<uint64_t>(periods));
        for (size_t index = 0; index < inputs_.size(); ++index)
            if (const Layout &layout = form.inputs[index]; layout.timing)
                make_room(pieces_[index], bytes_of(layout.type, layout.shape_for(room)) +
                                              graph::Block::slack_bytes);
        state_->reserve_gauges(room);
        piece_room_ = room;
    }

    stream::ChunkPlaces places;
    for (size_t index = 0; index < inputs_.size(); ++index) {
        const Layout &layout = form.inputs[index];
        PortValue &value = places.inputs.emplace_back(inputs_[index].memory.value);
        if (!layout.timing) continue;
        value.shape = layout.shape_for(periods);
        value.block = std::make_shared<graph::Block>(layout.type, graph::count_of(value.shape));
        value.block->address = reinterpret_cast<std::byte *>(pieces_[index].data());
    }
    state_->add_places(places, is_at_an_end);
    graph::FixedProgram program = plan_.lower_chunk(form, periods, places);
    for (const auto &[output, input] : model_.carried)
        if (program.outputs[output].shape != places.inputs[input].shape)
            fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(input_ports_[input].name), " is ",
                 shape_text(places.inputs[input].shape), ", but what is carried to it is ",
                 shape_text(program.outputs[output].shape));
    check_carried(program);
    programs_may_fail_ = programs_may_fail_ || program.may_fail();
    GraphExecutor::Bound bound = executor_->bind(std::move(program), [&] { programs_.clear(); });
    if (plan_.engine().verbosity.plans)
        print_verbose("prepare", concat("\n", bound.program.describe()).c_str());
    return programs_.emplace(size, std::move(bound)).first->second;
}

// Without a first period it comes before the chunk, and has no inputs or outputs.
void StreamPorts::run_piece(int64_t periods, std::optional<int64_t> first) {
    const stream::Form &form = state_->form();
    const std::span is_active = std::span(is_active_).first(form.rows);
    bool is_at_an_end = flushes_;
    for (int64_t row = 0; row < form.rows; ++row)
        is_at_an_end =
            is_at_an_end || (is_active[row] != 0 && state_->clocks[row].position < form.settling);
    const bool is_whole = first && periods == periods_ && !flushes_;
    if (!is_whole && !has_earlier_ &&
        (programs_may_fail_ || periods_ > prepared_ || (flushes_ && !form.has_ends())))
        remember();

    const GraphExecutor::Bound &bound = program_for({periods, is_at_an_end});
    take_piece_of_inputs(periods, flushes_ ? std::nullopt : first);
    for (int64_t row = 0; row < form.rows && flushes_ && first; ++row)
        if (StreamState::Clock &clock = state_->clocks[row]; is_active[row] != 0)
            clock.end = std::min(clock.end, clock.position);
    if (is_at_an_end) state_->set_gauges(periods);
    bound.run();

    has_begun_ = true;
    const std::span results = bound.program.outputs;
    state_->advance(periods, results.subspan(outputs_.size()), is_active);
    if (!first) return;
    if (!flushes_) state_->take_summaries(results, is_active);
    if (periods == periods_ && lengths_ == nullptr)
        only_piece_ = &bound.program;
    else
        give_piece_of_outputs(bound.program, periods, *first);
    if (!flushes_) carry_outputs(results);
}

void StreamPorts::carry_outputs(std::span<const PortValue> results) {
    for (const auto &[output, input] : model_.carried) {
        const RowRuns runs = row_runs_of(input);
        for (int64_t row = 0; row < state_->form().rows; ++row)
            if (is_active_[row] != 0)
                runs.copy(row, results[output].start(), state_of(input).start());
    }
}

void StreamPorts::take_piece_of_inputs(int64_t periods, std::optional<int64_t> first) {
    const stream::Form &form = state_->form();
    for (size_t index = 0; index < inputs_.size(); ++index) {
        const Layout &layout = form.inputs[index];
        if (!layout.timing) continue;
        auto *piece = reinterpret_cast<std::byte *>(pieces_[index].data());
        const Share share(layout, layout.timing->axis, periods);
        const auto fill = [&](int64_t at, int64_t bytes) {
            if (is_wide_integer(layout.type))
                std::fill_n(reinterpret_cast<int64_t *>(piece + at), bytes / sizeof(int64_t),
                            samples_[index]);
            else
                std::memset(piece + at, 0, bytes);
        };
        if (!first) {
            fill(0, share.runs * share.bytes);
            continue;
        }
        const std::byte *whole = staged_[index].value.start();
        for (int64_t run = 0; run < share.runs; ++run)
            std::memcpy(piece + run * share.bytes,
                        whole + (run * periods_ + *first) * share.period_bytes, share.bytes);
        if (lengths_ == nullptr) continue;
        const RowRuns runs(layout.type, layout.shape_for(periods), layout.rows, form.rows);
        for (int64_t row = 0; row < form.rows; ++row)
            if (is_active_[row] == 0) runs.for_each(row, [&](int64_t at) { fill(at, runs.bytes); });
    }
}

void StreamPorts::give_piece_of_outputs(const graph::FixedProgram &program, int64_t periods,
                                        int64_t first) {
    const stream::Form &form = state_->form();
    for (size_t index = 0; index < outputs_.size(); ++index) {
        const Layout &layout = form.outputs[index];
        if (!layout.timing) continue;
        const std::byte *piece = program.outputs[index].start();
        std::byte *whole = outputs_[index].value.start();
        const Share share(layout, layout.timing->axis, periods);
        const auto copy = [&](int64_t start, int64_t end) {
            for (int64_t at = start; at < end;) {
                const int64_t run = at / share.bytes;
                const int64_t count = std::min(end, (run + 1) * share.bytes) - at;
                std::memcpy(whole + at + (run * (periods_ - periods) + first) * share.period_bytes,
                            piece + at, count);
                at += count;
            }
        };
        if (lengths_ == nullptr) {
            copy(0, share.runs * share.bytes);
            continue;
        }
        const RowRuns runs(layout.type, program.outputs[index].shape, layout.rows, form.rows);
        for (int64_t row = 0; row < form.rows; ++row)
            if (is_active_[row] != 0)
                runs.for_each(row, [&](int64_t at) { copy(at, at + runs.bytes); });
    }
}

} // namespace rnnc
