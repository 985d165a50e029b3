// The names that a node can see, for a selection, which takes only some constants from a file and
// leaves the rest of it unread.
#pragma once

#include "formats/onnx/stored_tensors.hpp"

#include <map>

namespace rnnc::onnx {

class Scope {
public:
    // A subgraph also sees the names of the graphs around it.
    Scope(StoredTensors &stored, int64_t opset, const Graph &graph, const Scope *outer);

    // Of an input of the graph, both are null.
    struct Definition {
        const Node *node = nullptr;
        const Initializer *initializer = nullptr;
    };
    const Definition &find(std::string_view name) const;

    // The names that are reached from this one, and itself, if each node's first `followed(node)`
    // inputs are followed.
    std::vector<std::string_view> sources_of(std::string_view name,
                                             size_t (*followed)(const Node &)) const;

    // Folds the nodes that it depends on. Refuses one that is no constant.
    graph::Value evaluate(std::string_view name) const;
    graph::Value value_of(const graph::Constant &constant) const;

private:
    StoredTensors &stored_;
    int64_t opset_;
    const Scope *outer_;
    std::map<std::string_view, Definition> definitions_;
};

} // namespace rnnc::onnx
