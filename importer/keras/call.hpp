// One call of a layer, as its class's function sees it: the arguments, the weights, and a graph to
// write nodes into. Tensors carry what Keras knows of them before a run: their sizes, and a mask.
#pragma once

#include "graph/node_writer.hpp"
#include "importer/keras/weight_file.hpp"

namespace rnnc::importer::keras {

using graph::DataType, graph::Name, graph::Names, graph::Shape;

inline constexpr int64_t open_size = -1;
// Of layers, with those of a nested model counted each time that it is called.
inline constexpr int64_t max_calls = 65535;

struct Tensor {
    // An argument may be None.
    explicit operator bool() const { return !name.empty(); }
    int64_t rank() const { return std::ssize(shape); }
    // Another of the same type and mask.
    Tensor with(Name other, const Shape &sizes) const {
        return {std::move(other), sizes, type, mask};
    }
    // Counts an axis from the start, and refuses one that it lacks.
    int64_t axis(int64_t given) const;
    // Refuses a size that is open.
    int64_t fixed_size(int64_t given_axis) const;

    Name name;
    Shape shape{};
    DataType type = DataType::f32;
    // Of bools, with the first axes of the tensor. It is false for the steps to pass over.
    std::shared_ptr<const Tensor> mask{};
};
using Tensors = std::vector<Tensor>;

// The graph so far, with operations that keep track of the tensors' sizes and types.
struct Writer : graph::NodeWriter {
    Writer(const Version &version, WeightFile &file) : version(version), file(file) {
        prefix = "/";
    }

    Tensor scalar(float value) { return {numbers({value}, {})}; }
    Tensor as(DataType type, const Tensor &x);
    Tensor floats(const Tensor &x) { return as(DataType::f32, x); }
    Tensor bools(const Tensor &x) { return as(DataType::boolean, x); }

    // Element by element. The operands broadcast, and the result has no mask.
    Tensor map(std::string_view operator_name, const Tensors &operands,
               std::string_view attributes = "");
    Tensor reduce(std::string_view operator_name, const Tensor &x, const Shape &axes, bool keeps);
    Tensor any_or_all(bool is_any, const Tensor &x, const Shape &axes, bool keeps = false);
    Tensor transposed(const Tensor &x, const Shape &order);
    Tensor with_axis_moved(const Tensor &x, int64_t from, int64_t to);
    Tensor with_new_axis(const Tensor &x, int64_t axis);
    // Keeps the first axes as they are. One of the other sizes may be open.
    Tensor reshaped(const Tensor &x, int64_t kept_axes, Shape rest);
    Tensor sliced(const Tensor &x, int64_t axis, int64_t start, int64_t count);
    Tensor reversed(const Tensor &x, int64_t axis);
    Tensor joined(const Tensors &parts, int64_t axis);
    // Repeats x as far as the other needs.
    Tensor spread_like(const Tensor &x, const Tensor &other);

    const Version &version;
    WeightFile &file;
    std::map<std::string, Names> constants{}; // by their tensors, for a layer that is called again
    // Of the stateful layers: an input port, and what the next run is to read there.
    std::vector<std::pair<Tensor, Tensor>> states{};
    int64_t call_count = 0;
};

struct Call {
    // The only one.
    const Tensor &input() const;
    // Also refuses another rank.
    Tensor float_input(std::optional<int64_t> rank = {}) const;
    // An argument that may be given by position too. The result may be None.
    Tensor argument(size_t position, std::string_view name) const;
    bool has_weight(std::string_view role) const;
    // Refuses another shape. An open size takes any.
    Tensor weight(std::string_view role, const Shape &shape, std::string_view folder = "") const;
    // The same call, of another layer.
    Call of(const Layer &other, Tensors other_inputs) const {
        return {writer, other, other.config, std::move(other_inputs), options};
    }

    Writer &writer;
    const Layer &layer;
    Json config;
    Tensors inputs;
    Json options{};                                   // the arguments by name
    std::map<std::string_view, Tensors> by_name = {}; // those of them that are tensors
    bool was_given_mask = false;
};

// Writes the call's nodes, and passes the masks on as the layer's class does.
Tensors apply(Call call);

const Slot &slot_of(const Layer &layer, std::string_view role, std::string_view folder = "");
void check_shape(std::string_view what, const Shape &shape, const Shape &wanted);

} // namespace rnnc::importer::keras
