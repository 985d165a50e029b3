#include "runtime/stream_ports.hpp"

#include "runtime/session.hpp"

#include <bit>

namespace rnnc {

using graph::PortValue;
using graph::Shape;

StreamPorts::StreamPorts(const Plan &plan)
    : GraphPorts(plan), shapes_(inputs_.size()), outputs_(bound_outputs_.size()),
      samples_(inputs_.size()), pieces_(inputs_.size()) {
    for (const graph::Port &port : input_ports_) staged_.emplace_back(port.type);
}

void StreamPorts::reset(int64_t rows) {
    GraphPorts::reset(rows);
    if (state_ && has_begun_) state_->reset();
    has_begun_ = false;
}

void StreamPorts::reset_row(int64_t row) {
    GraphPorts::reset_row(row);
    if (state_ && has_begun_) state_->reset_row(row);
}

void StreamPorts::transfer(StateArchive &archive, std::optional<int64_t> row) {
    if (row && !has_begun_) provide_state_without_inputs();
    if (const int64_t own = row ? state_->form().digest : 0;
        archive.integer(own, INT64_MIN, INT64_MAX) != own)
        fail(RNN_INVALID_ARGUMENT,
             "the row was saved from a session whose inputs chose other shapes or branches");
    GraphPorts::transfer(archive, row);
    if (!row) {
        const bool has_begun = archive.integer(has_begun_ ? 1 : 0, 0, 1) != 0;
        if (archive.restores() && state_ && has_begun_) state_->reset();
        if (archive.restores()) has_begun_ = false;
        if (!has_begun) return;
        transfer_form(archive);
    }
    state_->transfer(archive, row);
    has_begun_ = has_begun_ || archive.restores();
}

// The form is found again from what it depends on.
void StreamPorts::transfer_form(StateArchive &archive) {
    for (size_t index = 0; index < inputs_.size(); ++index) {
        const Shape shape =
            archive.shape(archive.restores() ? Shape{} : state_->form().inputs[index].shape_for(0));
        if (archive.restores() && !inputs_[index].is_carried) {
            check_declared_shape(input_ports_[index], shape);
            stage_input(index, shape);
        }
    }
    const auto known = static_cast<uint64_t>(
        archive.integer(archive.restores() ? 0 : static_cast<int64_t>(state_->form().known_ports),
                        INT64_MIN, INT64_MAX));
    for (size_t index = 0; index < inputs_.size(); ++index) {
        if ((known & graph::bit_of_port(index)) == 0 || input_ports_[index].step_axis) continue;
        const PortValue &value =
            archive.restores() ? inputs_[index].memory.value : state_->form().known_values[index];
        archive.bytes(value.start(), bytes_of(value.type, value.shape));
    }
    if (archive.restores()) provide_state();
}

void StreamPorts::stage_input(size_t index, const Shape &shape) {
    shapes_[index] = shape;
    if (const std::optional<size_t> axis = input_ports_[index].step_axis) {
        shapes_[index][*axis] = 0;
        staged_[index].take_shape(shape);
    } else {
        inputs_[index].memory.take_shape(shape);
    }
}

int64_t StreamPorts::take_inputs() {
    const graph::Port *first = nullptr;
    int64_t steps = 0;
    for (size_t index = 0; index < inputs_.size(); ++index) {
        if (inputs_[index].is_carried) continue;
        const graph::Port &port = input_ports_[index];
        const Tensor &tensor = bound_input(index);
        stage_input(index, {tensor.shape().begin(), tensor.shape().end()});
        load(tensor, port.step_axis ? staged_[index].value : inputs_[index].memory.value);
        if (!port.step_axis) continue;
        const int64_t own = tensor.shape()[*port.step_axis];
        if (first != nullptr && own != steps)
            fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(port.name), " has ",
                 counted(own, "step"), ", but ", in_quotes(first->name), " has ", steps);
        first = &port;
        steps = own;
    }
    return steps;
}

// For the staged inputs.
void StreamPorts::provide_state() {
    bool is_same = state_ != nullptr;
    for (size_t index = 0; index < inputs_.size(); ++index) {
        if (inputs_[index].is_carried) shapes_[index] = state_of(index).shape;
        is_same =
            is_same && state_->form().suits(index, shapes_[index], inputs_[index].memory.value);
    }
    if (is_same) return;
    std::vector<PortValue> values(inputs_.size());
    for (size_t index = 0; index < inputs_.size(); ++index)
        values[index] = {input_ports_[index].type, shapes_[index],
                         inputs_[index].memory.value.block};
    const std::shared_ptr<const stream::Form> form = plan_.form_for(values);
    if (form->rows != rows_) StateArchive::fail_damaged();
    is_active_.resize(std::max<size_t>(is_active_.size(), form->rows));
    if (!has_begun_)
        state_ = std::make_unique<StreamState>(form);
    else if (!state_->change_form(form))
        fail(RNN_INVALID_ARGUMENT, "the stream cannot go on with inputs of other sizes or settings "
                                   "than it began with; call rnn_session_reset first");
    results_ = Results::none;
    programs_.clear();
    piece_room_ = prepared_ = 0;
    for (size_t index = 0; index < outputs_.size(); ++index)
        outputs_[index] = StagedPort(form->outputs[index].type);
}

// From the bound inputs, and for the others from their declared shapes, or else as it was prepared.
void StreamPorts::provide_state_without_inputs() {
    const bool are_bound =
        std::ranges::any_of(bound_inputs_, [](const auto &tensor) { return tensor != nullptr; });
    if (state_ && state_->form().rows == rows_ && !are_bound) return;
    for (size_t index = 0; index < inputs_.size(); ++index) {
        if (inputs_[index].is_carried) continue;
        const graph::Port &port = input_ports_[index];
        if (port.has_other_open_sizes() || (plan_.needs_input_values() && !port.step_axis))
            bound_input(index);
        const Tensor *bound = bound_inputs_[index].get();
        Shape shape = bound != nullptr ? Shape(bound->shape().begin(), bound->shape().end())
                                       : port.shape.value_or(Shape{});
        if (port.step_axis) shape[*port.step_axis] = 0;
        if (port.row_axis) shape[*port.row_axis] = rows_;
        stage_input(index, shape);
        if (bound != nullptr && !port.step_axis && !plan_.has_declared_form() &&
            std::ranges::equal(shape, bound->shape()))
            load(*bound, inputs_[index].memory.value);
    }
    provide_state();
}

void StreamPorts::shape_outputs(int64_t steps) {
    const stream::Form &form = state_->form();
    check_multiple("the chunk", steps, form.period);
    periods_ = steps / form.period;
    only_piece_ = nullptr;
    for (size_t index = 0; index < outputs_.size(); ++index)
        if (form.outputs[index].timing)
            outputs_[index].take_shape(form.outputs[index].shape_for(periods_));
}

void StreamPorts::prepare(Session & /*session*/) {
    const WeightsLock::Reading reading = plan_.use_weights();
    results_ = Results::none;
    const int64_t rows = bound_rows();
    prepare_staged(take_inputs(), rows);
    results_ = Results::shapes;
}

// Any shorter chunk is a sum of powers of two.
void StreamPorts::prepare_staged(int64_t steps, int64_t rows) {
    check_continuity(rows, RNN_CONTINUE);
    use_rows(rows);
    provide_state();
    shape_outputs(steps);
    const stream::Form &form = state_->form();
    const int64_t largest = std::min(std::max<int64_t>(periods_, 1), form.longest_piece);
    std::vector<Size> sizes;
    for (const bool is_at_an_end : {false, true})
        for (int64_t periods = largest; periods > 0 && (!is_at_an_end || form.has_ends());
             periods = static_cast<int64_t>(std::bit_floor<uint64_t>(periods - 1)))
            sizes.emplace_back(periods, is_at_an_end);
    // One that needs more memory drops the others.
    while (!std::ranges::all_of(sizes, [&](Size size) { return programs_.contains(size); }))
        for (const Size &size : sizes) program_for(size);
    prepared_ = std::max(prepared_, periods_);
    const bool had_begun = std::exchange(has_begun_, true);
    remember();
    has_begun_ = had_begun;
    if (!executor_->always_runs_alone()) return;
    bring_in_own_code();
    for (const Size &size : sizes) rehearse(programs_.at(size));
}

void StreamPorts::run(Session &session, int32_t flags) {
    check_run_flags(flags, RNN_USE_LENGTHS | RNN_FLUSH);
    const WeightsLock::Reading reading = plan_.use_weights();
    results_ = Results::none;
    const int64_t rows = bound_rows();
    // No code stands for NaN.
    const bool may_fail = std::ranges::any_of(bound_outputs_, [](const auto &tensor) {
        return tensor && is_integer(tensor->type()) && !tensor->lacks_quantization();
    });
    run_staged(
        session, take_inputs(), rows, flags, may_fail, [&] { check_outputs(); },
        [&] { store_outputs(); });
}

// It changes the states only once it has remembered them.
void StreamPorts::start_run(Session &session, int64_t steps, int64_t rows, int32_t flags,
                            bool may_fail) {
    check_continuity(rows, flags);
    lengths_ = (flags & RNN_USE_LENGTHS) != 0 ? session.checked_lengths(steps, rows) : nullptr;
    flushes_ = (flags & RNN_FLUSH) != 0;
    const bool continues = (flags & RNN_CONTINUE) != 0;
    if (may_fail || !continues) remember();
    if (!continues) reset(rows);
    use_rows(rows);
    provide_state();
    shape_outputs(steps);
    for (int64_t row = 0; row < rows; ++row) {
        const int64_t length = lengths_ != nullptr ? lengths_[row] : steps;
        check_multiple("a row's length", length, state_->form().period);
        if (length != 0 && !flushes_ && state_->clocks[row].end != StreamState::Clock::never)
            fail(RNN_INVALID_STATE, "row ", row,
                 " has been flushed, and takes no more steps until it is reset");
    }
}

void StreamPorts::remember() {
    StateArchive counter;
    transfer(counter, std::nullopt);
    earlier_.resize(std::max<size_t>(earlier_.size(), counter.count()));
    StateArchive archive{std::span(earlier_)};
    transfer(archive, std::nullopt);
    has_earlier_ = true;
}

void StreamPorts::recall() {
    const bool had_set_state = has_set_state_;
    // The run may have got far enough to change them.
    has_begun_ = true;
    StateArchive archive{std::span<const std::byte>(earlier_)};
    transfer(archive, std::nullopt);
    has_set_state_ = had_set_state;
}

const PortValue &StreamPorts::result(size_t index) const {
    if (!state_->form().outputs[index].timing) return state_->summary(index);
    return only_piece_ != nullptr ? only_piece_->outputs[index] : outputs_[index].value;
}

int64_t StreamPorts::bytes() const {
    int64_t total = GraphPorts::bytes() + (state_ ? state_->bytes() : 0) + std::ssize(earlier_) +
                    flat_input_.bytes() + flat_output_.bytes();
    for (const std::vector<StagedPort> *side : {&staged_, &outputs_})
        for (const StagedPort &port : *side) total += port.bytes();
    for (const AlignedBuffer &piece : pieces_) total += piece.bytes();
    for (const auto &[size, bound] : programs_) total += bound.bytes();
    return total;
}

} // namespace rnnc
