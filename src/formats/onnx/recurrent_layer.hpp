// The layer that an RNN, GRU or LSTM node's attributes and weights describe, whether the node is
// part of a whole graph or was selected.
#pragma once

#include "formats/onnx/operation.hpp"

namespace rnnc::onnx {

using enum graph::RecurrentInput;

bool is_batch_first(const Node &node);

// Takes every attribute, and every input but the sequence and the lengths. An initial state that is
// no constant is the caller's to give.
LayerDraft read_recurrent_layer(Operation &operation);

} // namespace rnnc::onnx
