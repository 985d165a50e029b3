// Prints a graph as OpenCL C.
#pragma once

#include "expr/graph.hpp"

#include <functional>
#include <span>
#include <string>

namespace rnnc::opencl {

// A statement for each node. The inputs are expressions, and so is what `constant` returns.
std::string print_graph(const Graph &graph, std::span<const std::string> inputs,
                        const std::function<std::string(float)> &constant);
std::string exact_literal(float value);
std::string name_of_node(int node);

} // namespace rnnc::opencl
