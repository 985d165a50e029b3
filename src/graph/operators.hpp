// The operators of a graph. Each is a function that writes its node in the terms of builder.hpp,
// and a line in its family's table.
#pragma once

#include "graph/attributes.hpp"
#include "graph/builder.hpp"

namespace rnnc::graph {

// Later outputs of a node may be missing, and are refused only if something reads them.
using Values = std::vector<Value>;

class Lowering;

// One node with its inputs, as its operator sees it.
struct Call : Attributes {
    bool has(size_t index) const { return index < inputs.size() && inputs[index].exists(); }
    const Value &operator[](size_t index) const;
    bool is_static() const;
    // Refuses integers.
    const Value &floating(size_t index) const;
    // A list that newer opsets give as an input, and older ones as this attribute.
    std::optional<Shape> integers(size_t index, std::string_view name = "");
    // The same for axes of a tensor of this rank, none of them twice.
    std::optional<Axes> axes(size_t index, std::string_view name, size_t rank);
    int64_t single_integer(size_t index) const;
    // What make() gives, which reads only these inputs. If they never change it is made once for
    // the plan, and so keeps its packed form from one shape to the next.
    Values prepared(std::initializer_list<size_t> read, const std::function<Values()> &make);
    // Of the first input.
    size_t take_axis(std::optional<int64_t> otherwise) {
        return (*this)[0].checked_axis(take_integer("axis", otherwise));
    }

    Builder &builder;
    Lowering &lowering;
    int64_t opset;
    Values inputs;
};

struct Operator {
    std::string_view name; // after its domain and a dot, unless that is ONNX's own
    size_t most_inputs;
    std::string_view attributes; // all that it may have, with spaces between
    Values (*lower)(Call &);
};
using Operators = std::span<const Operator>;

inline constexpr size_t any_number = SIZE_MAX;

Operators elementwise_operators();
Operators layout_operators();
Operators indexing_operators();
Operators reducing_operators();
Operators product_operators();
Operators window_operators();
Operators quantizing_operators();
Operators recurrent_operators();
Operators control_operators();
Operators spectral_operators();
Operators overlapping_operators();

// ---- What one family borrows from another ----

// Of any one type: add, subtract, multiply, divide, minimum, maximum, less or equal.
Value arithmetic(Builder &builder, Map::Function function, const Value &left, const Value &right);
Value select(Builder &builder, const Value &condition, const Value &then, const Value &otherwise);
// The axes stay, with a size of 1.
Value reduced(Builder &builder, Reduce::Kind kind, const Value &value, const Axes &axes);
Value gathered_elements(Builder &builder, const Value &data, const Value &indices, size_t axis);
// A vector, turned to lie along this axis of a tensor of this rank. A scalar stays one.
Value along_axis(const Value &vector, size_t axis, size_t rank);
Value matrix_product(Builder &builder, Value left, Value right);
// Without a bias. It takes the call's attributes.
Value convolution(Call &call, const Value &input, const Value &weights);
Values resize(Call &call);

} // namespace rnnc::graph
