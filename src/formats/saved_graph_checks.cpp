// A plan relies on what the importer and the C API make sure of as they build a graph. A saved file
// comes by neither way, so it is checked here. So is a graph about to be saved, so that it will
// load.
#include "formats/saved_graph.hpp"

#include "graph/lowering.hpp"

#include <algorithm>

namespace rnnc {
namespace {

using graph::Network, graph::Node, graph::Port, graph::PortModel;

void check_port_type(const Port &port) {
    blame_file(concat("the port ", in_quotes(port.name)),
               [&] { graph::check_port_type(port.type); });
}

void check_ports(const PortModel &ports) {
    if (ports.network.outputs.empty()) fail(RNN_INVALID_STATE, "the model has no output port");
    for (const std::vector<Port> *side : {&ports.network.inputs, &ports.network.outputs}) {
        for (const Port &port : *side) {
            check_port_type(port);
            if (port.shape && std::ranges::any_of(*port.shape, [](auto size) { return size < 0; }))
                fail(RNN_BAD_FILE, "the port ", in_quotes(port.name), " has the shape ",
                     shape_text(*port.shape));
        }
    }
}

void check_carried(const PortModel &ports) {
    const auto claim = [](const std::vector<Port> &side, size_t index, std::set<size_t> &claimed) {
        if (index >= side.size() || !claimed.insert(index).second)
            fail(RNN_BAD_FILE, "port ", index, " is carried twice, or does not exist");
        return side[index].type;
    };
    std::set<size_t> outputs;
    std::set<size_t> inputs;
    for (const auto &[output, input] : ports.carried) {
        const graph::DataType from = claim(ports.network.outputs, output, outputs);
        const graph::DataType to = claim(ports.network.inputs, input, inputs);
        if (!are_interchangeable(from, to))
            fail(RNN_BAD_FILE, "an output of ", name_of(from), " is carried to an input of ",
                 name_of(to));
    }
}

// The layer's states are written where the node's attributes make room for them.
void check_node_fits(const Node &node, const Structure &structure, int64_t index) {
    const Layer &layer = structure.layers[index];
    const graph::RecurrentSettings settings(graph::Attributes(node), layer.unit_count);
    if (settings.cell != layer.cell->constant || settings.unit_count != layer.unit_count ||
        settings.direction_count() != layer.direction_count() || layer.projection_size != 0)
        fail(RNN_BAD_FILE, "the ", node.mention(), " does not fit ", structure.mention(index));
}

struct LinkedLayer {
    int64_t index;
    bool has_node = false;
};
using LinkedLayers = std::map<std::string_view, LinkedLayer>; // by the output of the node

void match_nodes(const Network &network, const Structure &structure, LinkedLayers &layers) {
    for (const Node &node : network.nodes) {
        for (const graph::Attribute &attribute : node.attributes)
            for (const Network &inner : attribute.graphs) match_nodes(inner, structure, layers);
        if (!node.is_recurrent() && !node.operator_name.ends_with("LSTM")) continue;
        if (node.outputs.empty()) fail(RNN_BAD_FILE, "the ", node.mention(), " has no output");
        for (const std::string &output : node.outputs) {
            const auto found = layers.find(output);
            if (found == layers.end()) continue;
            check_node_fits(node, structure, found->second.index);
            found->second.has_node = true;
        }
    }
}

void check_links(const PortModel &ports, const graph::ChainLinks &links,
                 const Structure &structure) {
    ports.input_named(links.sequence);
    if (!links.result.empty()) ports.output_named(links.result);
    const int32_t steps = links.call_flags & ~RNN_BATCH_FIRST;
    if (steps != 0 && steps != RNN_LAST_STEP && steps != RNN_FINAL_STATE)
        fail(RNN_BAD_FILE, "it calls its layers with the flags ", links.call_flags);
    const int64_t count = std::ranges::count_if(structure.layers, &Layer::is_recurrent);
    if (count == 0 || count != std::ssize(links.recurrent))
        fail(RNN_BAD_FILE, "it links ", counted(std::ssize(links.recurrent), "node"), " to ",
             counted(count, "recurrent layer"));
    LinkedLayers layers;
    for (int64_t index = 0; index < std::ssize(structure.layers); ++index) {
        if (!structure.layers[index].is_recurrent()) continue;
        const std::string &name = links.recurrent[layers.size()];
        if (name.empty() || !layers.emplace(name, LinkedLayer{index}).second)
            fail(RNN_BAD_FILE, structure.mention(index), " has no node of its own");
    }
    match_nodes(ports.network, structure, layers);
    for (const auto &[name, layer] : layers)
        if (!layer.has_node)
            fail(RNN_BAD_FILE, structure.mention(layer.index), " stands for the node that gives ",
                 in_quotes(name), ", but no recurrent node does");
}

} // namespace

void check_graph(const PortModel &ports, const Structure &structure) {
    if (ports.opset < graph::least_opset || ports.opset > graph::most_opset)
        fail(RNN_UNSUPPORTED, "it has opset ", ports.opset, ", and this library reads ",
             graph::least_opset, " to ", graph::most_opset);
    check_ports(ports);
    check_carried(ports);
    for (size_t input = 0; input < ports.network.inputs.size(); ++input) ports.check_axes(input);
    const graph::ResolvedModel resolved(ports.network);
    if (ports.chain) return check_links(ports, *ports.chain, structure);
    if (structure.input_size != 0) fail(RNN_BAD_FILE, "it has no links to the model's layers");
}

} // namespace rnnc
