#include "runtime/stream_plan.hpp"

namespace rnnc {
namespace {

using graph::PortValue;

// The indices of those that are not carried.
std::vector<size_t> plain_ports(const graph::PortModel &model, size_t count,
                                size_t graph::Carry::*side) {
    std::vector<size_t> indices;
    for (size_t index = 0; index < count; ++index)
        if (std::ranges::count(model.carried, index, side) == 0) indices.push_back(index);
    return indices;
}

} // namespace

StreamPlan::StreamPlan(graph::PlanMemory &memory, std::vector<graph::Port> &ports,
                       int64_t max_delay)
    : memory_(memory), ports_(ports), max_delay_(max_delay) {
    // Where one input has one other open size, that is the rows, if the graph keeps them apart.
    if (graph::Port &only = ports.front();
        ports.size() == 1 && !only.row_axis && only.shape &&
        std::ranges::count(*only.shape, 0) == only.open_named_axes() + 1) {
        for (size_t axis = 0; axis < only.shape->size(); ++axis)
            if ((*only.shape)[axis] == 0 && axis != only.step_axis) only.row_axis = axis;
        try {
            find_declared_form();
            if (!declared_ || !declared_->has_rows) only.row_axis.reset();
        } catch (const Error &) {
            only.row_axis.reset();
        }
        if (!only.row_axis) {
            declared_.reset();
            forms_.clear();
        }
    }
    if (!declared_) find_declared_form();
    find_sequence_view();
}

// Each open size is taken as 1.
void StreamPlan::find_declared_form() {
    std::vector<PortValue> inputs;
    int64_t rows = 1;
    for (const graph::Port &port : ports_) {
        if (!port.shape) {
            why_undeclared_ = concat("the model does not say the shape of ", in_quotes(port.name));
            return;
        }
        if (port.row_axis) rows = std::max(rows, (*port.shape)[*port.row_axis]);
    }
    for (const graph::Port &port : ports_) {
        graph::Shape shape = port.shape.value_or(graph::Shape{});
        std::ranges::replace(shape, 0, 1);
        if (port.step_axis) shape[*port.step_axis] = 0;
        if (port.row_axis) shape[*port.row_axis] = rows;
        inputs.push_back({port.type, shape, nullptr});
    }
    try {
        declared_ = form_for(inputs);
    } catch (const stream::NeedsInputs &needed) {
        needs_values_ = true;
        why_undeclared_ = needed.what();
    } catch (const stream::RunFails &failure) {
        if (std::ranges::none_of(ports_, &graph::Port::has_other_open_sizes)) throw;
        why_undeclared_ = concat("with 1 for each size that is open, ", failure.what());
    }
}

void StreamPlan::find_sequence_view() {
    const graph::PortModel &model = *memory_.model;
    const std::vector<size_t> inputs = plain_ports(model, ports_.size(), &graph::Carry::input);
    const std::vector<size_t> outputs =
        plain_ports(model, model.network.outputs.size(), &graph::Carry::output);
    if (inputs.size() != 1 || outputs.size() != 1) {
        why_no_view_ = concat("it has ", counted(std::ssize(inputs), "input"), " and ",
                              counted(std::ssize(outputs), "output"), " that are not carried");
        return;
    }
    why_no_view_ = why_undeclared_;
    if (!declared_) return;
    const stream::Form &form = *declared_;
    const stream::Layout &input = form.inputs[inputs.front()];
    const stream::Layout &output = form.outputs[outputs.front()];
    if (form.has_rows && (!output.rows || output.rows->outer != 1)) {
        why_no_view_ = "its output has no axis of rows";
        return;
    }
    const int64_t rate = output.timing ? output.timing->rate : 0;
    view_ = {inputs.front(),
             outputs.front(),
             input,
             input.shape_for(1),
             graph::count_of(input.shape_for(1)) / form.period / form.rows,
             graph::count_of(output.shape_for(1)) / std::max<int64_t>(rate, 1) / form.rows,
             form.period,
             rate};
}

std::shared_ptr<const stream::Form> StreamPlan::form_for(std::span<const PortValue> inputs) {
    constexpr size_t most_forms = 16;
    for (const std::shared_ptr<const stream::Form> &form : forms_) {
        size_t index = 0;
        while (index < inputs.size() && form->suits(index, inputs[index].shape, inputs[index]))
            ++index;
        if (index == inputs.size()) return form;
    }
    auto form = std::make_shared<const stream::Form>(stream::find_form(memory_, ports_, inputs));
    if (form->delay > max_delay_)
        fail(RNN_UNSUPPORTED, "the ", form->late_node->mention(),
             " looks ahead, so the outputs would come ", counted(form->delay, "step"),
             " late; to allow that, set RNN_OPTION_MAX_DELAY to at least ", form->delay);
    if (forms_.size() == most_forms) forms_.pop_back();
    forms_.push_front(form);
    return form;
}

const stream::Form &StreamPlan::declared_form() const {
    if (!declared_)
        fail(RNN_INVALID_STATE, "only a prepared session knows that, since ", why_undeclared_);
    return *declared_;
}

const SequenceView &StreamPlan::sequence_view() const {
    if (!view_)
        fail(RNN_UNSUPPORTED,
             "the stream runs only through its ports, with rnn_session_run, since ", why_no_view_);
    return *view_;
}

std::string StreamPlan::describe() const {
    if (!declared_) return "a stream, whose form each session finds\n";
    return concat("a stream in multiples of ", counted(declared_->period, "step"),
                  ", with a delay of ", declared_->delay, ", which keeps ",
                  counted(std::ssize(declared_->memories), "tensor"), "\n");
}

} // namespace rnnc
