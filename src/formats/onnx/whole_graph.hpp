// Follows a graph from its input to its outputs, and makes the model that computes the same.
#pragma once

#include "formats/onnx/operation.hpp"

namespace rnnc::onnx {

Model read_whole_graph(Context &context, const Graph &graph);

} // namespace rnnc::onnx
