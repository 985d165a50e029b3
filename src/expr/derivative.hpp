// The derivative of an element-wise graph, in reverse mode.
#pragma once

#include "expr/graph.hpp"

#include <optional>

namespace rnnc {

// A graph that gives the gradient of one input of `forward`, which has one output. Its own inputs
// are all of those, then that output, and then the output's gradient. It reads the output only if
// it may, and otherwise computes it again. There is none where the gradient is always 0.
std::optional<Graph> derivative_of(const Graph &forward, int input, bool may_read_output);

} // namespace rnnc
