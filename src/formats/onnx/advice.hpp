// What to tell the owner of a file whose recurrent layers are not there as RNN, GRU or LSTM nodes.
// That depends on the tool that wrote the file.
#pragma once

#include "formats/onnx/wire.hpp"

namespace rnnc::onnx {

// Such a call is a truer cause than an operator that is unknown.
void check_no_functions(const File &file, const Graph &graph);

[[noreturn]] void refuse_without_recurrence(const File &file);

} // namespace rnnc::onnx
