#include "formats/onnx/scope.hpp"

#include "graph/lowering.hpp"
#include "os/float_mode.hpp"

#include <algorithm>

namespace rnnc::onnx {

Scope::Scope(StoredTensors &stored, int64_t opset, const Graph &graph, const Scope *outer)
    : stored_(stored), opset_(opset), outer_(outer) {
    const auto define = [&](std::string_view name, Definition definition) {
        if (!name.empty() && !definitions_.emplace(name, definition).second)
            fail(RNN_BAD_FILE, "the graph defines ", in_quotes(name), " twice");
    };
    for (const Initializer &each : graph.initializers) define(each.name, {nullptr, &each});
    for (const Node &node : graph.nodes)
        for (const std::string &name : node.outputs) define(name, {&node});
    for (const Port &port : graph.inputs) definitions_.emplace(port.name, Definition{});
}

const Scope::Definition &Scope::find(std::string_view name) const {
    for (const Scope *scope = this; scope != nullptr; scope = scope->outer_)
        if (const auto found = scope->definitions_.find(name); found != scope->definitions_.end())
            return found->second;
    fail(RNN_BAD_FILE, "the graph reads ", in_quotes(name), ", which nothing defines");
}

std::vector<std::string_view> Scope::sources_of(std::string_view name,
                                                size_t (*followed)(const Node &)) const {
    constexpr int64_t bytes_for_a_name = 64;
    std::vector<std::string_view> names{name};
    std::set<std::string_view> seen{"", name};
    for (size_t next = 0; next < names.size(); ++next) {
        const Node *node = find(names[next]).node;
        for (size_t index = 0; node != nullptr && index < followed(*node); ++index) {
            stored_.spend(bytes_for_a_name);
            if (seen.insert(node->input(index)).second) names.push_back(node->input(index));
        }
    }
    return names;
}

graph::Value Scope::evaluate(std::string_view name) const {
    const auto part = std::make_shared<graph::PortModel>(graph::PortModel{{}, opset_});
    std::set<const Node *> nodes;
    for (const std::string_view each :
         sources_of(name, [](const Node &node) { return node.inputs.size(); })) {
        const auto [node, initializer] = find(each);
        if (initializer != nullptr)
            part->network.initializers.push_back(*initializer);
        else if (node == nullptr || node->has_graphs())
            refuse("its input ", in_quotes(name), " is not a floating-point constant");
        else if (nodes.insert(node).second)
            part->network.nodes.push_back(*node);
    }
    part->network.outputs.push_back({std::string(name), {}, {}});
    stored_.load(part->network);
    for (const Node *node : nodes)
        if (node->operator_name.ends_with("LSTM") || node->is_recurrent())
            refuse("its input ", in_quotes(name), " is computed by a layer");
    graph::PlanMemory plan{part};
    graph::Builder builder;
    builder.most_folded_bytes = std::min(stored_.bytes_left(), graph::max_folded_bytes);
    const FloatMode mode;
    graph::Value value = graph::Lowering(plan, builder).run_graph(plan.resolved.graph, {}).front();
    stored_.spend(builder.folded_bytes() + value.count());
    return value;
}

graph::Value Scope::value_of(const graph::Constant &constant) const {
    Graph alone{.nodes = {}, .initializers = {{"value", constant}}, .inputs = {}, .outputs = {}};
    stored_.load(alone);
    return graph::value_of(alone.initializers.front().tensor);
}

} // namespace rnnc::onnx
