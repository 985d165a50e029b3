#include "expr/graph.hpp"

#include "base/error.hpp"
#include "base/small_vector.hpp"

#include <algorithm>
#include <span>

namespace rnnc {

inline int Graph::add(const Node &node) {
    // Most are a few nodes of arithmetic, or else hold an activation of some dozens.
    if (nodes_.size() == nodes_.capacity())
        nodes_.reserve(nodes_.empty() ? 6 : std::max<size_t>(32, 2 * nodes_.size()));
    nodes_.push_back(node);
    return static_cast<int>(nodes_.size()) - 1;
}

int Graph::node_of(Expr value) {
    if (value.graph_ == nullptr) return add_constant(value.number_).node_;
    if (value.graph_ != this) fail(RNN_INTERNAL_ERROR, "a value was used outside its own stage");
    return value.node_;
}

Expr Graph::add_input() {
    return {*this, add({.operation = Operation::input, .input = input_count_++})};
}

void Graph::add_output(Expr value) { outputs_.push_back(node_of(value)); }

Expr Graph::add_constant(float constant) {
    for (int index = 0; index < std::ssize(nodes_); ++index)
        if (nodes_[index].operation == Operation::constant && nodes_[index].constant == constant)
            return {*this, index};
    return {*this, add({.operation = Operation::constant, .constant = constant})};
}

Expr Graph::add_node(Operation operation, std::initializer_list<Expr> operands) {
    Node node{.operation = operation};
    for (const Expr operand : operands) node.operands.at(node.operand_count++) = node_of(operand);
    return {*this, find_or_add(node)};
}

// An equal node lies after all its operands, of which one is mostly the last node.
int Graph::find_or_add(const Node &node) {
    for (int index = std::ranges::max(node.operands) + 1; index < std::ssize(nodes_); ++index)
        if (nodes_[index].operation == node.operation && nodes_[index].operands == node.operands)
            return index;
    return add(node);
}

std::vector<Expr> Graph::add_graph(const Graph &other, std::span<const Expr> inputs) {
    std::vector<Expr> results;
    results.reserve(other.nodes_.size());
    for (const Node &node : other.nodes_) {
        if (node.operand_count == 0) {
            results.push_back(node.operation == Operation::input ? inputs[node.input]
                                                                 : add_constant(node.constant));
            continue;
        }
        Node own{.operation = node.operation, .operand_count = node.operand_count};
        for (int at = 0; at < node.operand_count; ++at)
            own.operands[at] = node_of(results[node.operands[at]]);
        const Expr result(*this, find_or_add(own));
        results.push_back(node.curve != Curve::none ? result.as(node.curve, results[node.input])
                                                    : result);
    }
    return results;
}

int Graph::make_input(int node) {
    nodes_[node] = {.operation = Operation::input};
    input_count_ = 0;
    for (Node &each : nodes_)
        if (each.operation == Operation::input) each.input = input_count_++;
    return nodes_[node].input;
}

std::vector<int> Graph::prune() {
    constexpr int unneeded = -1;
    SmallVector<int, 128> new_index(nodes_.size());
    std::ranges::fill(new_index, unneeded); // at first 0 for each that is needed
    for (const int output : outputs_) new_index[output] = 0;
    for (size_t index = nodes_.size(); index-- > 0;) {
        const Node &node = nodes_[index];
        if (new_index[index] == unneeded) continue;
        for (const int operand : std::span(node.operands).first(node.operand_count))
            new_index[operand] = 0;
    }

    std::vector<int> kept_inputs;
    kept_inputs.reserve(input_count_);
    int kept = 0;
    for (size_t index = 0; index < nodes_.size(); ++index) {
        if (new_index[index] == unneeded) continue;
        new_index[index] = kept;
        Node &node = nodes_[kept++] = nodes_[index];
        for (int at = 0; at < node.operand_count; ++at)
            node.operands[at] = new_index[node.operands[at]];
        if (node.curve != Curve::none) node.input = new_index[node.input];
        if (node.operation != Operation::input) continue;
        kept_inputs.push_back(node.input);
        node.input = static_cast<int>(kept_inputs.size()) - 1;
    }
    input_count_ = static_cast<int>(kept_inputs.size());
    nodes_.resize(kept);
    for (int &output : outputs_) output = new_index[output];
    return kept_inputs;
}

Expr Expr::apply(Operation operation, std::initializer_list<Expr> operands) {
    for (const Expr operand : operands)
        if (operand.graph_ != nullptr) return operand.graph_->add_node(operation, operands);
    fail(RNN_INTERNAL_ERROR, "an operation on plain numbers belongs to no graph");
}

Expr Expr::as(Curve curve, Expr argument) const {
    const int source = graph_->node_of(argument);
    graph_->nodes_[node_].curve = curve;
    graph_->nodes_[node_].input = source;
    return *this;
}

// Fusing here, and not in each engine, keeps the rounding the same on all of them.
Expr operator+(Expr left, Expr right) {
    for (const auto &[product, addend] : {std::pair(right, left), std::pair(left, right)}) {
        if (product.graph_ == nullptr || product.is_rounded_) continue;
        Graph &graph = *product.graph_;
        const Node node = graph.nodes()[product.node_];
        if (node.operation == Operation::multiply && node.curve == Curve::none)
            return graph.add_node(Operation::multiply_add,
                                  {{graph, node.operands[0]}, {graph, node.operands[1]}, addend});
    }
    return Expr::apply(Operation::add, {left, right});
}

} // namespace rnnc
