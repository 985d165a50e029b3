// The part of StreamPorts behind rnn_execute, whose arrays have the steps, the rows, and then all
// the other axes of the graph's one input or output as one.
#include "runtime/session.hpp"
#include "runtime/stream_ports.hpp"

namespace rnnc {
namespace {

using graph::PortValue;
using graph::Shape;

// Copies between such an array and a port, converting between integers and numbers.
void rearrange(const PortValue &flat, const PortValue &port, const stream::Layout &layout,
               bool batch_first, bool into_port) {
    graph::Axes order;
    if (layout.timing) order.push_back(layout.timing->axis);
    if (layout.rows) order.insert(batch_first ? order.begin() : order.end(), layout.rows->axis);
    for (size_t axis = 0; axis < port.shape.size(); ++axis)
        if (std::ranges::count(order, axis) == 0) order.push_back(axis);
    const graph::Axes own_order = graph::in_order(order.size());
    graph::View from{flat.block, 0, graph::dense_strides(port.shape, order)};
    graph::View to{port.block, port.offset, graph::dense_strides(port.shape, own_order)};
    if (!into_port) std::swap(from, to);
    Shape shape = port.shape;
    if (graph::count_of(shape) == 0) return;
    graph::merge_loops(shape, into_port ? own_order : order,
                       std::array{&from.strides, &to.strides});
    graph::evaluate({graph::Map{graph::Map::Function::copy, from, from, to}, shape});
}

} // namespace

void StreamPorts::stage_sequence(int64_t steps, int64_t batch) {
    const SequenceView &view = plan_.sequence_view();
    const graph::Port &port = input_ports_[view.input];
    if (!port.row_axis && batch != 1)
        fail(RNN_INVALID_ARGUMENT, "batch is ", batch, ", but the input ", in_quotes(port.name),
             " has no rows; call rnn_model_set_row_axis before the plan is made");
    Shape shape = view.input_shape;
    shape[port.step_axis.value_or(0)] = steps;
    if (port.row_axis) shape[*port.row_axis] = batch;
    check_declared_shape(port, shape);
    stage_input(view.input, shape);
    flat_input_.value.type = is_floating(port.type) ? graph::DataType::f32 : graph::DataType::s32;
    flat_input_.take_shape(shape);
    flat_output_.take_shape({view.output_steps(steps), batch, view.output_size});
}

void StreamPorts::reserve(int64_t steps, int64_t batch) {
    if (batch == 0) return;
    const WeightsLock::Reading reading = plan_.use_weights();
    results_ = Results::none;
    steps = round_up(steps, plan_.sequence_view().period);
    // A program has its rows, so a stream that has begun keeps those.
    const int64_t rows = fixed_rows_ != 0 ? fixed_rows_ : batch;
    stage_sequence(steps, rows);
    prepare_staged(steps, rows);
}

void StreamPorts::execute(Session &session, const Tensor &input, const Tensor &output,
                          int32_t flags) {
    if ((flags & (RNN_LAST_STEP | RNN_FINAL_STATE)) != 0)
        fail(RNN_INVALID_ARGUMENT,
             "flags chooses a step, but the graph itself says which it gives");
    check_run_flags(flags & ~(RNN_BATCH_FIRST | RNN_NO_RECORD | RNN_AS_MODEL),
                    RNN_USE_LENGTHS | RNN_FLUSH);
    if ((input.type() == ElementType::s32) == is_floating(plan_.sequence_view().input_layout.type))
        fail(RNN_INVALID_ARGUMENT,
             input.type() == ElementType::s32
                 ? "the graph's input is numbers; call rnn_execute"
                 : "the graph's input is integers; call rnn_execute_tokens, or pass s32");
    const bool batch_first = (flags & RNN_BATCH_FIRST) != 0;
    const int64_t steps = input.shape()[batch_first ? 1 : 0];
    const int64_t batch = input.shape()[batch_first ? 0 : 1];
    if (batch == 0) return;
    results_ = Results::none;
    const SequenceView &view = plan_.sequence_view();
    stage_sequence(steps, batch);
    load(input, flat_input_.value);
    rearrange(flat_input_.value, staged_[view.input].value, view.input_layout, batch_first, true);
    run_staged(
        session, steps, batch, flags, is_integer(output.type()), [] {},
        [&] {
            rearrange(flat_output_.value, result(view.output), state_->form().outputs[view.output],
                      batch_first, false);
            store(flat_output_.value, output);
            output.check_lost_no_nan("output");
        });
}

} // namespace rnnc
