#include "graph/joining.hpp"

#include "graph/lowering.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

// Every name of the part grows by this much.
constexpr int64_t longest_part_name = 255;

using Names = std::vector<std::string>;

// Each node also takes the opset with it in which it was written.
void put_under(Network &network, const std::string &prefix, int64_t opset) {
    const auto rename = [&](std::string &name) {
        if (!name.empty()) name.insert(0, prefix);
    };
    for (Port &port : network.inputs) rename(port.name);
    for (Port &port : network.outputs) rename(port.name);
    for (Initializer &each : network.initializers) rename(each.name);
    for (Node &node : network.nodes) {
        rename(node.name);
        std::ranges::for_each(node.inputs, rename);
        std::ranges::for_each(node.outputs, rename);
        if (node.opset == 0) node.opset = opset;
        for (Attribute &attribute : node.attributes)
            for (Network &inner : attribute.graphs) put_under(inner, prefix, opset);
    }
}

// They are counted as in a saved model, so that what is joined can be saved.
int64_t entries_in(const Network &network, int64_t depth) {
    check_size("the depth of nested graphs", depth, 0, max_nesting);
    int64_t count = std::ssize(network.inputs) + std::ssize(network.outputs) +
                    std::ssize(network.initializers) + std::ssize(network.nodes);
    for (const Node &node : network.nodes) {
        count += std::ssize(node.inputs) + std::ssize(node.outputs);
        for (const Attribute &attribute : node.attributes) {
            count += 1 + std::ssize(attribute.texts);
            for (const Network &inner : attribute.graphs) count += 1 + entries_in(inner, depth + 1);
        }
    }
    return count;
}

// The carried ports then come first on both sides, pair by pair, as in the body of a Scan. The same
// serves for a name for each.
template <class Item>
void put_carried_first(std::vector<Item> &ports, std::span<const Carry> carried,
                       size_t Carry::*side) {
    std::vector<Item> ordered;
    std::vector<bool> is_carried(ports.size());
    for (const Carry &pair : carried) {
        ordered.push_back(ports[pair.*side]);
        is_carried[pair.*side] = true;
    }
    for (size_t index = 0; index < ports.size(); ++index)
        if (!is_carried[index]) ordered.push_back(ports[index]);
    ports = std::move(ordered);
}

Names names_for(std::span<const Port> ports, std::string_view text, const char *argument) {
    std::vector<std::string_view> names = split(text, ',');
    if (ports.empty() && names.size() == 1 && names.front().empty()) names.clear();
    if (names.size() != ports.size()) {
        Names wanted;
        for (const Port &port : ports.first(std::min<size_t>(ports.size(), 16)))
            wanted.push_back(in_quotes(port.name));
        reject(argument, " has ", counted(std::ssize(names), "name"), ", but the part has ",
               ports.size(), " that are not carried", wanted.empty() ? "" : ": ",
               join(wanted, ", "), wanted.size() < ports.size() ? ", ..." : "");
    }
    return {names.begin(), names.end()};
}

// Sorts the ports, and returns a name for each. Those of the carried ones are empty, unless a part
// that runs each step was given a name for every port.
Names sort_and_name(std::vector<Port> &ports, std::span<const Carry> carried, size_t Carry::*side,
                    std::string_view text, bool runs_each_step) {
    const std::vector<std::string_view> given = split(text, ',');
    put_carried_first(ports, carried, side);
    Names names(given.begin(), given.end());
    if (runs_each_step && names.size() == ports.size()) {
        put_carried_first(names, carried, side);
        return names;
    }
    names = names_for(std::span(ports).subspan(carried.size()), text,
                      side == &Carry::input ? "inputs" : "outputs");
    names.insert(names.begin(), carried.size(), "");
    return names;
}

Node &add_node(Network &network, const char *operator_name, Names inputs, Names outputs) {
    return network.nodes.emplace_back(
        Node{"", operator_name, "", std::move(inputs), std::move(outputs), {}, most_opset});
}

// Of the part's ports only the carried ones stay.
Network inlined(Network part, size_t carried, const Names &inputs, const Names &outputs) {
    Network added{{}, std::move(part.initializers), part.inputs, part.outputs};
    added.inputs.resize(carried);
    added.outputs.resize(carried);
    for (size_t index = carried; index < inputs.size(); ++index)
        add_node(added, "Identity", {inputs[index]}, {part.inputs[index].name});
    std::ranges::move(part.nodes, std::back_inserter(added.nodes));
    for (size_t index = carried; index < outputs.size(); ++index)
        if (!outputs[index].empty())
            add_node(added, "Identity", {part.outputs[index].name}, {outputs[index]});
    return added;
}

Network scanned(Network part, size_t carried, const std::string &name, Names inputs,
                Names outputs) {
    const auto count = static_cast<int64_t>(inputs.size() - carried);
    if (count == 0) reject("the part has no input that could give the steps");
    Network added;
    for (size_t index = 0; index < carried; ++index) {
        if (!inputs[index].empty()) continue;
        const Port &port = part.inputs[index];
        if (!port.shape)
            reject("the part does not say the shape of its state ", in_quotes(port.name));
        Shape shape = *port.shape;
        std::ranges::replace(shape, 0, 1);
        count_of(shape);
        const std::string &state = inputs[index] = port.name + "/initial";
        added.initializers.push_back(
            {state + "/zero", {port.type, {}, Block::constant(port.type, 1)}});
        added.initializers.push_back(
            {state + "/shape",
             {DataType::s64, {std::ssize(shape)}, integer_constant(shape).view().block}});
        add_node(added, "Expand", {state + "/zero", state + "/shape"}, {state});
    }
    Node &scan = add_node(added, "Scan", std::move(inputs), std::move(outputs));
    scan.name = name;
    scan.attributes.push_back(
        {"num_scan_inputs", Attribute::Type::integer, {}, {count}, {}, {}, {}});
    scan.attributes.push_back({"body", Attribute::Type::graph, {}, {}, {}, {}, {}});
    scan.attributes.back().graphs.push_back(std::move(part));
    return added;
}

// Nothing can be taken out of a graph again, so this does not wait for the plan.
void check_names_are_new(const Network &network, const Network &added) {
    std::set<std::string_view> names;
    const auto fail_taken = [](const std::string &name) {
        reject("the graph would define ", in_quotes(name), " twice");
    };
    for_each_definition(added, [&](const std::string &name) {
        if (!names.insert(name).second) fail_taken(name);
    });
    for_each_definition(network, [&](const std::string &name) {
        if (names.contains(name)) fail_taken(name);
    });
    for (const Port &port : added.outputs)
        if (std::ranges::count(network.outputs, port.name, &Port::name) != 0)
            reject("the model has an output named ", in_quotes(port.name), " already");
}

template <class Item>
void move_to_end(std::vector<Item> &from, std::vector<Item> &to) {
    std::ranges::move(from, std::back_inserter(to));
}

} // namespace

void for_each_definition(const Network &network,
                         const std::function<void(const std::string &)> &visit) {
    for (const Port &port : network.inputs) visit(port.name);
    for (const Initializer &each : network.initializers) visit(each.name);
    for (const Node &node : network.nodes)
        for (const std::string &name : node.outputs)
            if (!name.empty()) visit(name);
}

void add_model(Model &model, const Model &part, const Joint &joint) {
    model.own_network(); // it refuses a chain
    check_size("the length of name", std::ssize(joint.name), 1, longest_part_name);
    PortModel own = part.is_chain() ? chain_as_graph(part) : *part.ports();
    Network &network = own.network;
    if (network.outputs.empty()) reject("the part has no output port");
    // What it lacks must not be found among the model's names.
    try {
        const ResolvedModel resolved(network);
    } catch (const Error &error) {
        fail(error.status(), "in the part, ", error.what());
    }
    const size_t carried = own.carried.size();
    const Names inputs = sort_and_name(network.inputs, own.carried, &Carry::input, joint.inputs,
                                       joint.runs_each_step);
    const Names outputs = sort_and_name(network.outputs, own.carried, &Carry::output, joint.outputs,
                                        joint.runs_each_step);
    for (size_t index = carried; index < inputs.size(); ++index)
        if (inputs[index].empty())
            reject("inputs has no name for the part's input ",
                   in_quotes(network.inputs[index].name));

    put_under(network, joint.name + "/", own.opset);
    Network added = joint.runs_each_step
                        ? scanned(std::move(network), carried, joint.name, inputs, outputs)
                        : inlined(std::move(network), carried, inputs, outputs);
    PortModel whole = *model.ports();
    check_size("the number of nodes, attributes and names",
               entries_in(whole.network, 1) + entries_in(added, 1), 0, max_entries);
    check_names_are_new(whole.network, added);
    for (size_t index = 0; index < added.inputs.size(); ++index)
        whole.carried.push_back(
            {whole.network.outputs.size() + index, whole.network.inputs.size() + index});
    move_to_end(added.nodes, whole.network.nodes);
    move_to_end(added.initializers, whole.network.initializers);
    move_to_end(added.inputs, whole.network.inputs);
    move_to_end(added.outputs, whole.network.outputs);
    model.set_ports(std::move(whole));
}

} // namespace rnnc::graph
