// Parses ONNX's protobuf messages into the model's own graph. A tensor's numbers are not read until
// something needs them (stored_tensors.hpp).
#pragma once

#include "model/network.hpp"

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace rnnc::onnx {

using graph::Attribute, graph::DataType, graph::Initializer, graph::Node, graph::Port;
using Graph = graph::Network;

using TextPair = std::pair<std::string_view, std::string_view>;

struct File {
    std::optional<int64_t> opset;
    std::optional<Graph> graph;
    std::vector<TextPair> metadata;
    std::string_view producer;
    std::set<TextPair> functions; // the domain and the name of each
};

File parse_file(std::string_view bytes);

struct StoredTensor {
    DataType type = DataType::undefined;
    std::vector<int64_t> shape;
    // The numbers are in one of these three. A list of floats or doubles is laid out as raw data
    // is, but may come in pieces, each either here or at some bytes of the file.
    std::vector<std::variant<std::string_view, Range>> pieces;
    std::vector<int64_t> integers;
    bool is_external = false;
    std::vector<TextPair> external;
};

StoredTensor parse_tensor(std::string_view bytes);

} // namespace rnnc::onnx
