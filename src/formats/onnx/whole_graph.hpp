// Follows a graph from its input to its outputs, and makes the model that computes the same.
#pragma once

#include "formats/onnx/operation.hpp"

namespace rnnc::onnx {

// Refuses a graph that is no chain.
Model read_whole_graph(Context &context, const Graph &graph, graph::ChainLinks &links);

} // namespace rnnc::onnx
