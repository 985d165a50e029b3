// The part of Model that has its ports, and with them its graph.
#include "model/model.hpp"

#include <algorithm>

namespace rnnc {

using graph::PortModel;

namespace {

void check_axis_of_chain(const Model &model, std::string_view input, int64_t axis, bool of_steps) {
    PortModel ports = *model.ports();
    ports.set_step_axis(input, axis);
    const size_t own = ((model.structure().call_flags & RNN_BATCH_FIRST) != 0) == of_steps ? 1 : 0;
    if (ports.network.inputs.front().step_axis != own)
        fail(RNN_INVALID_ARGUMENT, "axis is ", axis, ", but this chain has its ",
             of_steps ? "steps" : "rows", " on the axis ", own);
}

} // namespace

std::shared_ptr<const PortModel> Model::ports() const {
    if (ports_) return ports_;
    const bool takes_tokens = structure_.vocabulary_size() != 0;
    const bool returns_one_step = (structure_.call_flags & ~RNN_BATCH_FIRST) != 0;
    const auto ports = std::make_shared<PortModel>();
    ports->network.inputs = {
        {"input", takes_tokens ? graph::DataType::s32 : graph::DataType::f32,
         takes_tokens ? graph::Shape{0, 0} : graph::Shape{0, 0, structure_.input_size}}};
    ports->network.outputs = {{"output", graph::DataType::f32,
                               returns_one_step ? graph::Shape{0, structure_.output_size()}
                                                : graph::Shape{0, 0, structure_.output_size()}}};
    return ports;
}

const char *Model::lasting_name(const std::string &name) const {
    if (ports_) return port_names_.find(name)->c_str();
    return name == "input" ? "input" : "output";
}

void Model::set_ports(PortModel ports) {
    for (const std::vector<graph::Port> *side : {&ports.network.inputs, &ports.network.outputs})
        for (const graph::Port &port : *side) port_names_.insert(port.name);
    ports_ = std::make_shared<PortModel>(std::move(ports));
}

// A plan, or a copy of the model, keeps the graph as it was.
PortModel &Model::own_ports() {
    if (ports_.use_count() > 1) ports_ = std::make_shared<PortModel>(*ports_);
    return *ports_;
}

void Model::carry(std::string_view output, std::string_view input) {
    if (!ports_)
        fail(RNN_INVALID_STATE, "the ports of this chain are only its input and its output; its "
                                "states need no carrying, since RNN_CONTINUE keeps them");
    own_ports().carry(output, input);
}

// A chain without a graph has its two axes where its layout says, and always streams if it can.
void Model::set_step_axis(std::string_view input, int64_t axis) {
    if (ports_) return own_ports().set_step_axis(input, axis);
    check_axis_of_chain(*this, input, axis, true);
    if (!structure_.is_forward_only())
        fail(RNN_UNSUPPORTED,
             "the model cannot stream, since a layer of it has a reverse direction");
}

void Model::set_row_axis(std::string_view input, int64_t axis) {
    if (ports_) return own_ports().set_row_axis(input, axis);
    check_axis_of_chain(*this, input, axis, false);
}

void Model::check_is_chain() const {
    if (!is_chain()) fail_no_chain(*ports_);
}

void fail_no_chain(const PortModel &ports) {
    fail(RNN_UNSUPPORTED,
         "the model is no chain of layers, and runs only through its ports, with rnn_session_run, "
         "unless it is given a step axis",
         ports.why_no_chain.empty() ? "" : ". It is none since ", ports.why_no_chain);
}

graph::Network &Model::own_network() {
    if (is_chain())
        fail(RNN_INVALID_STATE,
             "the model is a chain of layers; start a graph with rnn_model_create_graph");
    const graph::Network &network = ports_->network;
    check_size("the number of nodes, constants and ports",
               std::ssize(network.nodes) + std::ssize(network.initializers) +
                   std::ssize(network.inputs) + std::ssize(network.outputs),
               0, graph::max_entries - 1);
    return own_ports().network;
}

void Model::add_port(bool is_input, graph::Port port) {
    std::vector<graph::Port> &side = is_input ? own_network().inputs : own_network().outputs;
    if (port.name.empty() || std::ranges::count(side, port.name, &graph::Port::name) != 0)
        fail(RNN_INVALID_ARGUMENT, "the name ", in_quotes(port.name),
             " is empty, or another port on that side has it");
    port_names_.insert(port.name);
    side.push_back(std::move(port));
}

} // namespace rnnc
