// A file's recurrent nodes, numbered in its order with those in subgraphs among them, and the model
// that a selection such as "#0,#1" chains from them alone.
#pragma once

#include "formats/onnx/stored_tensors.hpp"
#include "model/model.hpp"

namespace rnnc::onnx {

class RecurrentNodes {
public:
    explicit RecurrentNodes(const Graph &graph);

    bool empty() const { return list_.empty(); }
    // "#0 (LSTM \"encoder\", 128 units), #1 (...)"
    std::string listing() const;
    // Of the nodes that are listed: each stack, such as an nn.LSTM's layers, and each node alone.
    std::vector<std::string> likely_selections() const;
    Model select(StoredTensors &stored, int64_t opset, std::string_view selection) const;

private:
    struct Found {
        const Node *node;
        std::vector<const Graph *> graphs; // from the outermost to its own
    };

    void add_those_of(std::vector<const Graph *> &graphs);
    const Found &named(std::string_view item) const;

    std::vector<Found> list_;
};

} // namespace rnnc::onnx
