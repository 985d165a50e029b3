#include "whole_run.hpp"

namespace {

// Of the model within a graph that holds nothing else. Carried ports keep their names behind the
// part's, and the others get numbers, since a list of names cannot hold a comma.
std::string outer_name(const rnn::Port &port, const Ports &ports, const char *side) {
    if (port.carried_with) return "model/" + port.name;
    return rnnc::concat(side, " ",
                        std::ranges::find(ports, port.name, &rnn::Port::name) - ports.begin());
}

} // namespace

WholeRun::WholeRun(const rnn::Model &model, const rnn::Plan &plan,
                   const PlanArguments &plan_arguments, const PortInput &input, Ports outputs,
                   int64_t chunk)
    : outputs_(std::move(outputs)), frames_(input.frames.value_or(1)) {
    if (!input.steps) {
        plain_ = std::make_unique<PortExecution>(plan, input);
        return;
    }
    stream_ = std::make_unique<StreamExecution>(plan, input, chunk);
    misfit_ = stream_->misfit_of_length(outputs_);
    if (misfit_.empty()) return;
    stream_.reset();
    run_without_axes(model, plan_arguments, input);
}

// Zeros that filled up the last stride would change the outputs that reach them. A model cannot be
// rid of its step axis, but as the part of another it has none.
void WholeRun::run_without_axes(const rnn::Model &model, const PlanArguments &plan_arguments,
                                const PortInput &input) {
    const Ports inputs = model.inputs();
    const Ports outputs = model.outputs();
    rnn::Model outer = rnn::Model::graph();
    std::vector<std::string> input_names;
    std::vector<std::string> output_names;
    renamed_ = std::make_unique<PortInput>(input);
    for (Feed &feed : renamed_->feeds) {
        feed.port.name = outer_name(feed.port, inputs, "input");
        if (!feed.port.carried_with)
            outer.add_input(input_names.emplace_back(feed.port.name), feed.port.type);
    }
    for (const rnn::Port &port : outputs)
        if (!port.carried_with)
            outer.add_output(output_names.emplace_back(outer_name(port, outputs, "output")),
                             port.type);
    for (rnn::Port &port : outputs_) port.name = outer_name(port, outputs, "output");
    outer.add_model(model, "model", input_names, output_names);
    outer.set_precision(model.precision());
    plain_ = std::make_unique<PortExecution>(plan_arguments.compile(outer), *renamed_);
}

std::vector<Array> WholeRun::results() {
    try {
        return stream_ ? stream_->run_all(outputs_) : plain_->run_all(outputs_);
    } catch (const std::runtime_error &error) {
        if (misfit_.empty()) throw;
        fail(misfit_, "; in one piece, it does not run either: ", error.what());
    }
}

void WholeRun::repeat() {
    if (stream_) stream_->run_all({});
    if (!plain_) return;
    plain_->restart();
    for (int64_t frame = 0; frame < frames_; ++frame) plain_->call(frame);
}

void report_misfit(const WholeRun &run, int64_t chunk) {
    if (chunk != 0 && !run.misfit().empty())
        tell(run.misfit() + ", so it ran in one piece, and not in chunks");
}
