// The names that a graph defines, and their tensors, each worked out when it is first needed.
// A constant is dropped after its last reader, so that weights are not held at every stage of their
// way.
#pragma once

#include "formats/onnx/operators.hpp"

namespace rnnc::onnx {

class Scope {
public:
    // A subgraph also sees the names of the graphs around it.
    Scope(Context &context, const Graph &graph, Scope *outer = nullptr);

    // It is one of a node's outputs, an initializer, or an input of the graph.
    struct Definition {
        Scope *scope;
        const Node *node = nullptr;
        const Initializer *initializer = nullptr;
        const Port *port = nullptr;
        std::optional<Symbolic> tensor{};
        bool is_awaited = false;
        int64_t readers_left = 0;
    };
    Definition &find(std::string_view name);
    static const Symbolic &evaluate(Definition &wanted);
    const Symbolic &evaluate(std::string_view name) { return evaluate(find(name)); }

    // Where the ways back from it end, if each node's first `followed(node)` inputs are followed.
    // By default they end at a Shape, and at a node with a subgraph, which may read any name.
    std::vector<Definition *> roots_of(std::string_view name,
                                       size_t (*followed)(const Node &) = inputs_with_values);

    // Gives the tensor for an input of the graph that has none yet. Without it, those are refused.
    std::function<Symbolic(const Port &)> trace_input;

private:
    static size_t inputs_with_values(const Node &node);
    Definition *try_find(std::string_view name);
    void define(std::string_view name, const Definition &definition);
    void load(Definition &definition);
    void run(const Node &node);
    void release_inputs(const Node &node);

    Context &context_;
    Scope *outer_;
    std::map<std::string_view, Definition> definitions_;
    std::set<const Node *> released_;
};

// Refuses an operator that is not supported, and more inputs than it has.
const Operator &checked_operator(const Node &node);

} // namespace rnnc::onnx
