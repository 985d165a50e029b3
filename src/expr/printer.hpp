// Prints a graph in C, or a language like it. The text around it defines the functions that it
// calls: quotient, times_plus, at_most, at_least, sqrt, as_float and as_uint.
#pragma once

#include "expr/graph.hpp"

#include <functional>
#include <span>
#include <string>

namespace rnnc {

// A statement for each node. The inputs are expressions, and so is what `constant` returns.
std::string print_graph(const Graph &graph, std::span<const std::string> inputs,
                        const std::function<std::string(float)> &constant,
                        std::string_view type = "float");
std::string exact_literal(float value);
std::string name_of_node(int node);

} // namespace rnnc
