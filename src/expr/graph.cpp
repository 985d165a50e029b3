#include "expr/graph.hpp"

#include "base/error.hpp"

#include <algorithm>

namespace rnnc {

int Graph::find_or_add(const Node &node) {
    const auto index = static_cast<int>(std::ranges::find(nodes_, node) - nodes_.begin());
    if (index == std::ssize(nodes_)) nodes_.push_back(node);
    return index;
}

int Graph::node_of(Expr value) {
    if (value.graph_ == nullptr) return add_constant(value.number_).node_;
    if (value.graph_ != this) fail(RNN_INTERNAL_ERROR, "a value was used outside its own stage");
    return value.node_;
}

Expr Graph::add_input() {
    return {*this, find_or_add({.operation = Operation::input, .input = input_count_++})};
}

void Graph::add_output(Expr value) { outputs_.push_back(node_of(value)); }

Expr Graph::add_constant(float constant) {
    return {*this, find_or_add({.operation = Operation::constant, .constant = constant})};
}

Expr Graph::add_node(Operation operation, std::initializer_list<Expr> operands) {
    Node node{.operation = operation};
    for (const Expr operand : operands) node.operands.at(node.operand_count++) = node_of(operand);
    return {*this, find_or_add(node)};
}

std::vector<int> Graph::prune() {
    std::vector<bool> needed(nodes_.size());
    for (const int output : outputs_) needed[output] = true;
    for (size_t index = nodes_.size(); index-- > 0;)
        for (int at = 0; needed[index] && at < nodes_[index].operand_count; ++at)
            needed[nodes_[index].operands.at(at)] = true;

    std::vector<Node> kept;
    std::vector<int> kept_inputs;
    std::vector<int> new_index(nodes_.size());
    for (size_t index = 0; index < nodes_.size(); ++index) {
        if (!needed[index]) continue;
        new_index[index] = static_cast<int>(kept.size());
        Node &node = kept.emplace_back(nodes_[index]);
        for (int at = 0; at < node.operand_count; ++at)
            node.operands.at(at) = new_index[node.operands.at(at)];
        if (node.operation != Operation::input) continue;
        kept_inputs.push_back(node.input);
        node.input = static_cast<int>(kept_inputs.size()) - 1;
    }
    input_count_ = static_cast<int>(kept_inputs.size());
    nodes_ = std::move(kept);
    for (int &output : outputs_) output = new_index[output];
    return kept_inputs;
}

Expr Expr::apply(Operation operation, std::initializer_list<Expr> operands) {
    for (const Expr operand : operands)
        if (operand.graph_ != nullptr) return operand.graph_->add_node(operation, operands);
    fail(RNN_INTERNAL_ERROR, "an operation on plain numbers belongs to no graph");
}

// Fusing here, and not in each engine, keeps the rounding the same on all of them.
Expr operator+(Expr left, Expr right) {
    for (const auto &[product, addend] : {std::pair(right, left), std::pair(left, right)}) {
        if (product.graph_ == nullptr) continue;
        Graph &graph = *product.graph_;
        const Node node = graph.nodes()[product.node_];
        if (node.operation == Operation::multiply)
            return graph.add_node(Operation::multiply_add,
                                  {{graph, node.operands[0]}, {graph, node.operands[1]}, addend});
    }
    return Expr::apply(Operation::add, {left, right});
}

} // namespace rnnc
