// The limits of docs/ports.md, which keep a small file from asking for much.
#pragma once

#include "graph/value.hpp"

namespace rnnc::onnx {

using graph::least_opset, graph::max_entries, graph::max_nesting, graph::max_rank,
    graph::most_opset, graph::refuse;

inline constexpr int64_t max_file_bytes = INT32_MAX; // as protobuf's own

} // namespace rnnc::onnx
