// The parts of ONNX's protobuf messages that the importer reads. All text points into the file's
// outline, and a tensor's numbers are not read until something needs them (stored_tensors.hpp).
#pragma once

#include "base/sizes.hpp"

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace rnnc::onnx {

// TensorProto.DataType
enum class DataType : int32_t {
    undefined = 0,
    f32 = 1,
    s32 = 6,
    s64 = 7,
    boolean = 9,
    f16 = 10,
    f64 = 11,
    bf16 = 16,
};

constexpr bool is_floating(DataType type) {
    using enum DataType;
    return type == f32 || type == f16 || type == f64 || type == bf16;
}

struct Graph;

struct Attribute {
    enum class Type : int32_t {
        undefined = 0,
        number = 1,
        integer = 2,
        text = 3,
        tensor = 4,
        numbers = 6,
        integers = 7,
        texts = 8,
    };

    std::string_view name;
    Type type = Type::undefined;
    // A single value is a list of one, or of none if it is zero and its writer left it out.
    std::vector<float> numbers;
    std::vector<int64_t> integers;
    std::vector<std::string_view> texts;
    std::string_view tensor;
    std::vector<Graph> graphs;
};

struct Node {
    std::string_view name;
    std::string_view operator_name;
    std::string_view domain;              // empty for ONNX's own
    std::vector<std::string_view> inputs; // an empty name leaves that one out
    std::vector<std::string_view> outputs;
    std::vector<Attribute> attributes;

    bool is(std::string_view wanted) const { return domain.empty() && operator_name == wanted; }
    bool is_recurrent() const { return is("LSTM") || is("GRU") || is("RNN"); }
    std::string_view input(size_t index) const {
        return index < inputs.size() ? inputs[index] : "";
    }
    // Null if it has none of that name.
    const Attribute *attribute(std::string_view wanted) const;
    // "\"Pad\" node \"/stft/Pad\""
    std::string mention() const;
};

// An input or an output of a graph.
struct Port {
    std::string_view name;
    DataType type = DataType::undefined;
    std::optional<std::vector<int64_t>> shape; // 0 for a size that is not fixed
};

struct Initializer {
    std::string_view name;
    std::string_view tensor;
};

struct Graph {
    std::vector<Node> nodes;
    std::vector<Initializer> initializers;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
};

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
