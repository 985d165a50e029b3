// A model as a graph of operators, in ONNX's own terms: nodes that read and write named tensors.
// This is plain data, whether a file or the C API made it. src/graph knows what the nodes mean.
#pragma once

#include "base/sizes.hpp"
#include "base/small_vector.hpp"

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace rnnc::graph {

// Sizes, strides, and other short lists of integers.
using Shape = SmallVector<int64_t, 6>;

inline constexpr int64_t least_opset = 7;
inline constexpr int64_t most_opset = 29;
inline constexpr int64_t max_rank = 8;
// Nodes, their inputs, outputs and attributes, and a graph's tensors, over all graphs.
inline constexpr int64_t max_entries = int64_t{1} << 20;
inline constexpr int64_t max_nesting = 16;
inline constexpr int64_t max_tensor_elements = int64_t{1} << 28;
// A file's own constant may be larger, so long as nodes only look up its rows.
inline constexpr int64_t max_stored_elements = int64_t{1} << 40;

// Refuses a negative size, and a tensor past the limit.
int64_t count_of(std::span<const int64_t> shape, int64_t most = max_tensor_elements);

// TensorProto.DataType
enum class DataType : int32_t {
    undefined = 0,
    f32 = 1,
    u8 = 2,
    s8 = 3,
    u16 = 4,
    s16 = 5,
    s32 = 6,
    s64 = 7,
    boolean = 9,
    f16 = 10,
    f64 = 11,
    bf16 = 16,
    centred_code = -1, // ours: an 8-bit code less its zero point, on its way into a product
};

constexpr bool is_floating(DataType type) {
    using enum DataType;
    return type == f32 || type == f16 || type == f64 || type == bf16;
}
// Every floating type is computed in f32, so one may stand for another.
constexpr bool are_interchangeable(DataType left, DataType right) {
    return left == right || (is_floating(left) && is_floating(right));
}
// These two are held as int64_t. All the others are held as f32, which is exact for the narrower
// integers, so that generated kernels can take them.
constexpr bool is_wide_integer(DataType type) {
    return type == DataType::s32 || type == DataType::s64;
}
// Refuses a code that is none of the above.
DataType checked_type(int64_t code);
// Also refuses u16, which no tensor of the C API holds.
void check_port_type(DataType type);
const char *name_of(DataType type);

// The elements of a tensor.
struct Block {
    // Kernels load whole vectors, and so may read this far past the end.
    static constexpr int64_t slack_bytes = 64;

    Block(DataType type, int64_t count) : holds_integers(is_wide_integer(type)), count(count) {}
    // With memory of its own, filled with zeros.
    static std::shared_ptr<Block> constant(DataType type, int64_t count);

    // Of a constant that nothing else will read.
    std::vector<float> take_numbers() &&;

    bool is_constant() const { return !own_.empty(); }
    int64_t bytes() const { return count * (holds_integers ? 8 : 4); }
    template <class Element>
    std::span<Element> elements() const {
        return {reinterpret_cast<Element *>(address), static_cast<size_t>(count)};
    }

    const bool holds_integers;
    int64_t count;
    // Of one that a loop writes: it has so many elements for each turn, and a state has as many
    // again at its start.
    int64_t turn_size = 0;
    std::byte *address = nullptr; // unless it is a constant, an engine gives it
    bool stays_f32 = false;       // in every precision, since it holds no weights of the model

    // While a program is written: a bit for each input port on which it depends, and how many views
    // of it the instructions hold.
    uint64_t ports = 0;
    int64_t emitted_views = 0;
    bool follows_state = false; // of the loop that is being written
    int64_t number = -1;        // among those that the program's instructions write

private:
    std::vector<float> own_;
};

struct Constant {
    // It then holds these, as f32. Whatever shares its old block keeps that.
    void replace(std::span<const float> numbers);

    DataType type = DataType::undefined;
    Shape shape{};
    std::shared_ptr<Block> block{}; // null for a chain's weights, which its layers hold
    std::string message{};          // ONNX's TensorProto, until it has been read
};

struct Network;

struct Attribute {
    enum class Type : int32_t {
        undefined = 0,
        number = 1,
        integer = 2,
        text = 3,
        tensor = 4,
        graph = 5,
        numbers = 6,
        integers = 7,
        texts = 8,
        any = 100, // it was written as text, and is in each list that can hold it
    };

    std::string name;
    Type type = Type::undefined;
    // A single value is a list of one, or of none if it is zero and its writer left it out.
    std::vector<float> numbers{};
    std::vector<int64_t> integers{};
    std::vector<std::string> texts{};
    Constant tensor{};
    std::vector<Network> graphs; // with {} here, Clang would need the whole type
};

struct Node {
    bool is(std::string_view wanted) const { return domain.empty() && operator_name == wanted; }
    bool is_recurrent() const { return is("LSTM") || is("GRU") || is("RNN"); }
    std::string_view input(size_t index) const {
        return index < inputs.size() ? std::string_view(inputs[index]) : "";
    }
    bool has_graphs() const;
    // Null if it has none of that name.
    const Attribute *attribute(std::string_view wanted) const;
    // "\"Pad\" node \"/stft/Pad\""
    std::string mention() const;

    std::string name;
    std::string operator_name;
    std::string domain;              // empty for ONNX's own
    std::vector<std::string> inputs; // an empty name leaves that one out
    std::vector<std::string> outputs;
    std::vector<Attribute> attributes;
    int64_t opset = 0; // 0 for the model's; a node that came from another model keeps that one's
};

// An input or an output of a graph.
struct Port {
    // How many of its steps' and its rows' axes have no fixed size.
    int64_t open_named_axes() const;
    bool has_other_open_sizes() const {
        return !shape || std::ranges::count(*shape, 0) > open_named_axes();
    }

    std::string name;
    DataType type = DataType::undefined;
    std::optional<Shape> shape; // 0 for a size that is not fixed
    // Of a model's own input.
    std::optional<size_t> step_axis{};
    std::optional<size_t> row_axis{};
};

struct Initializer {
    std::string name;
    Constant tensor;
};

struct Network {
    std::vector<Node> nodes;
    std::vector<Initializer> initializers;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
};

// Within branches and loops too.
void for_each_constant(Network &network,
                       const std::function<void(Constant &, const std::string &mention)> &visit);
// The same for the initializers that hold floating-point numbers.
void for_each_weights(Network &network, const std::function<void(Initializer &)> &visit);
// The elements of its constants that are no indices or shapes, within branches and loops too.
int64_t count_of_weights(const Network &network);

// An output that the next run reads as an input. Both are indices of ports.
struct Carry {
    size_t output;
    size_t input;
};

// Where a graph has turned out to be a chain, the model's layers do all its arithmetic. Its nodes
// then give only the shapes, and the ways between the ports and the layers' states.
struct ChainLinks {
    std::string sequence;               // the input port that the first layer reads
    std::string result;                 // the output port of the last; empty if all are states
    std::vector<std::string> recurrent; // for each recurrent layer: a named output of its node
    int32_t call_flags = 0;
    // The output of the node that looks up token ids, if any. The graph may change negative ids on
    // their way there, and may swap the steps and the rows.
    std::string embedding{};
    bool turns_tokens = false;
};

// All that a model has for its ports.
struct PortModel {
    // Each refuses a name that no port has, and lists those that there are.
    size_t input_named(std::string_view name) const;
    size_t output_named(std::string_view name) const;
    void carry(std::string_view output, std::string_view input);
    // These two take an axis that may count from the end.
    void set_step_axis(std::string_view input, int64_t axis);
    void set_row_axis(std::string_view input, int64_t axis);
    // Refuses axes that no graph could have.
    void check_axes(size_t input) const;
    // The first output that is not carried, or the number of outputs.
    size_t main_output() const;
    // The node that computes that or another tensor, behind any that only move its elements. Null
    // if there is none.
    const Node *last_arithmetic() const;
    const Node *arithmetic_behind(std::string_view name) const;

    Network network;
    int64_t opset = most_opset;
    std::vector<Carry> carried{};
    std::optional<ChainLinks> chain{};
    std::string why_no_chain{};
};

} // namespace rnnc::graph
