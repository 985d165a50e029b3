#include "runtime/graph_ports.hpp"

namespace rnnc {

using graph::PortValue;
using graph::Shape;

GraphPorts::GraphPorts(const Plan &plan)
    : Ports(plan), executor_(plan.graph_kernels().create_executor()) {
    for (const graph::Port &port : input_ports_) inputs_.push_back({PortMemory(port.type)});
    for (const graph::Carry &pair : model_.carried) {
        Input &input = inputs_[pair.input];
        input.is_carried = true;
        input.initial_shape = input_ports_[pair.input].shape;
        if (input.initial_shape) std::ranges::replace(*input.initial_shape, 0, 1);
    }
}

void GraphPorts::set_carried(std::string_view name, const Tensor &value) {
    const size_t index = model_.carried[carried_named(name)].input;
    const graph::Port &port = input_ports_[index];
    plan_.engine().check_reaches("value", value);
    check_suits(port, port.type, value);
    check_declared_shape(port, value.shape());
    if (port.row_axis) {
        const int64_t rows = value.shape()[*port.row_axis];
        check_size("the number of rows", rows, 1, max_steps_or_rows);
        if (fixed_rows_ != 0 && rows != fixed_rows_)
            fail(RNN_INVALID_ARGUMENT, "value has ", counted(rows, "row"), ", but the session has ",
                 fixed_rows_, "; call rnn_session_reset to change that");
        use_rows(rows);
        fixed_rows_ = rows;
    }
    Input &input = inputs_[index];
    input.initial_shape.emplace(value.shape().begin(), value.shape().end());
    input.memory.take_shape(value.shape());
    load(value, input.memory.value);
    input.is_initial = false;
    has_set_state_ = true;
}

void GraphPorts::get_carried(std::string_view name, const Tensor &value) {
    const size_t index = model_.carried[carried_named(name)].input;
    const PortValue &state = state_of(index);
    plan_.engine().check_reaches("value", value);
    check_suits(input_ports_[index], state.type, value);
    value.check_shape("value", state.shape, "the state's shape");
    store(state, value);
    value.check_lost_no_nan("value");
}

void GraphPorts::reset(int64_t rows) {
    for (const graph::Port &port : input_ports_)
        if (rows != 0 && !plan_.is_chain() && port.row_axis && port.shape)
            if (const int64_t own = (*port.shape)[*port.row_axis]; own != 0 && own != rows)
                fail(RNN_INVALID_ARGUMENT, "batch is ", rows, ", but the input ",
                     in_quotes(port.name), " is fixed to ", counted(own, "row"));
    for (Input &input : inputs_) input.is_initial = true;
    has_set_state_ = false;
    fixed_rows_ = has_rows() ? rows : 0;
    if (fixed_rows_ != 0) use_rows(rows);
}

bool GraphPorts::has_rows() const {
    return std::ranges::any_of(input_ports_,
                               [](const graph::Port &port) { return port.row_axis.has_value(); });
}

int64_t GraphPorts::bound_rows() const {
    const graph::Port *first = nullptr;
    int64_t rows = rows_;
    for (size_t index = 0; index < inputs_.size(); ++index) {
        const graph::Port &port = input_ports_[index];
        if (!port.row_axis || inputs_[index].is_carried) continue;
        const int64_t own = bound_input(index).shape()[*port.row_axis];
        if (first != nullptr && own != rows)
            fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(port.name), " has ",
                 counted(own, "row"), ", but ", in_quotes(first->name), " has ", rows);
        first = &port;
        rows = own;
    }
    check_size("the number of rows", rows, 1, max_steps_or_rows);
    return rows;
}

void GraphPorts::check_continuity(int64_t rows, int32_t flags) const {
    if ((flags & RNN_CONTINUE) == 0 && has_set_state_)
        fail(RNN_INVALID_STATE,
             "a state was set, and a run without RNN_CONTINUE would lose it; add "
             "the flag, or call rnn_session_reset first");
    if ((flags & RNN_CONTINUE) != 0 && fixed_rows_ != 0 && rows != fixed_rows_)
        fail(RNN_INVALID_ARGUMENT, "the inputs have ", counted(rows, "row"),
             ", but the session's states have ", fixed_rows_,
             "; call rnn_session_reset to change that");
}

void GraphPorts::use_rows(int64_t rows) {
    if (std::exchange(rows_, rows) == rows) return;
    for (size_t index = 0; index < inputs_.size(); ++index)
        if (input_ports_[index].row_axis) inputs_[index].is_initial = true;
}

const PortValue &GraphPorts::state_of(size_t index) {
    Input &input = inputs_[index];
    if (!input.is_initial) return input.memory.value;
    const graph::Port &port = input_ports_[index];
    if (!input.initial_shape)
        fail(RNN_INVALID_STATE, "the model does not say the shape of ", in_quotes(port.name),
             "; give it with rnn_session_set_carried");
    Shape shape = *input.initial_shape;
    if (port.row_axis) shape[*port.row_axis] = rows_;
    input.memory.take_shape(shape);
    std::ranges::fill(input.memory.elements(), std::byte{0});
    input.is_initial = false;
    return input.memory.value;
}

RowRuns GraphPorts::row_runs_of(size_t index) {
    const PortValue &state = state_of(index);
    const std::optional<size_t> axis = input_ports_[index].row_axis;
    return {state.type, state.shape, axis ? std::optional(stream::RowPlace{*axis}) : std::nullopt,
            rows_};
}

void GraphPorts::reset_row(int64_t row) {
    for (const graph::Carry &pair : model_.carried)
        row_runs_of(pair.input).clear(row, state_of(pair.input).start());
}

void GraphPorts::transfer(StateArchive &archive, std::optional<int64_t> row) {
    if (!row) {
        const int64_t fixed_rows = archive.integer(fixed_rows_, 0, max_steps_or_rows);
        use_rows(archive.integer(rows_, std::max<int64_t>(fixed_rows, 1),
                                 fixed_rows != 0 ? fixed_rows : max_steps_or_rows));
        fixed_rows_ = fixed_rows;
    }
    for (const graph::Carry &pair : model_.carried) {
        Input &input = inputs_[pair.input];
        if (row) {
            const RowRuns runs = row_runs_of(pair.input);
            runs.for_each(*row, [&](int64_t at) {
                archive.bytes(input.memory.value.start() + at, runs.bytes);
            });
            continue;
        }
        if (archive.integer(input.initial_shape ? 1 : 0, 0, 1) == 0) {
            input.is_initial = true;
            continue;
        }
        const Shape shape =
            archive.shape(archive.restores() ? Shape{} : state_of(pair.input).shape);
        if (archive.restores()) {
            const graph::Port &port = input_ports_[pair.input];
            check_declared_shape(port, shape);
            if (port.row_axis && shape[*port.row_axis] != rows_) StateArchive::fail_damaged();
            input.memory.take_shape(shape);
            input.is_initial = false;
            if (!input.initial_shape) input.initial_shape = shape;
        }
        archive.bytes(input.memory.value.start(), input.memory.value.block->bytes());
    }
    has_set_state_ = has_set_state_ || archive.restores();
}

int64_t GraphPorts::bytes() const {
    int64_t total = executor_->bytes();
    for (const Input &input : inputs_) total += input.memory.bytes();
    return total;
}

void GraphPorts::check_carried(const graph::FixedProgram &program) const {
    for (const auto &[output, input] : model_.carried) {
        const graph::Port &port = input_ports_[input];
        check_declared_shape(port, program.outputs[output].shape);
        if (port.row_axis && program.outputs[output].shape[*port.row_axis] != rows_)
            fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(port.name), " has ",
                 counted(rows_, "row"), ", but what is carried to it is ",
                 shape_text(program.outputs[output].shape));
        if (const graph::DataType type = program.outputs[output].type;
            !are_interchangeable(type, port.type))
            fail(RNN_INVALID_ARGUMENT, "the input ", in_quotes(port.name), " is ",
                 name_of(port.type), ", but what is carried to it is ", name_of(type));
    }
}

void GraphPorts::check_outputs() const {
    for (size_t index = 0; index < bound_outputs_.size(); ++index) {
        const Tensor *bound = bound_outputs_[index].get();
        if (bound == nullptr) continue;
        const graph::Port &port = model_.network.outputs[index];
        check_suits(port, result(index).type, *bound);
        if (!std::ranges::equal(bound->shape(), result(index).shape))
            fail(RNN_INVALID_ARGUMENT, "the output ", in_quotes(port.name), " is ",
                 shape_text(result(index).shape), " for these inputs, but its tensor is ",
                 shape_text(bound->shape()));
        check_apart(index);
    }
}

// Every output is written, and none keeps its report for a later run.
void GraphPorts::store_outputs() const {
    std::exception_ptr lost_nan;
    for (size_t index = 0; index < bound_outputs_.size(); ++index) {
        if (!bound_outputs_[index]) continue;
        if (bound_outputs_[index]->data() != result(index).start())
            store(result(index), *bound_outputs_[index]);
        try {
            bound_outputs_[index]->check_lost_no_nan("an output");
        } catch (const Error &) {
            lost_nan = std::current_exception();
        }
    }
    if (lost_nan) std::rethrow_exception(lost_nan);
}

} // namespace rnnc
