// What to tell the owner of a file whose recurrent layers are not there as RNN, GRU or LSTM nodes
// with floating-point weights. That depends on the tool that wrote the file.
#pragma once

#include "formats/onnx/wire.hpp"

namespace rnnc::onnx {

// Refuses a node that only a quantized graph has.
void check_not_quantized(const Node &node);

// Refuses the first node, of any graph in the file, that makes it quantized or hides a recurrence
// in a loop or a function. Such a node is a truer cause than the first operator that is unknown.
void check_for_known_obstacles(const File &file, const Graph &graph);

[[noreturn]] void refuse_without_recurrence(const File &file);

} // namespace rnnc::onnx
