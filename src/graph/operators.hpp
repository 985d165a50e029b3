// The operators of a graph. Each is a function that writes its node in the terms of builder.hpp,
// and a line in its family's table.
#pragma once

#include "graph/attributes.hpp"
#include "graph/builder.hpp"

namespace rnnc::graph {

// Later outputs of a node may be missing, and are refused only if something reads them.
class Values : public SmallVector<Value, 3> {
public:
    Values() {} // NOLINT(*-use-equals-default): that would fill the room with zeros
    explicit Values(size_t count) : SmallVector(count) {}
    // Unlike an initializer list, this moves what it can.
    template <class... Each>
    requires(sizeof...(Each) != 0 && (std::same_as<std::remove_cvref_t<Each>, Value> && ...))
        Values(Each &&...values) { // NOLINT(google-explicit-constructor)
        (emplace_back(std::forward<Each>(values)), ...);
    }

    operator ValueRefs() const { return {begin(), end()}; } // NOLINT(google-explicit-constructor)
};

class Lowering;
struct ResolvedGraph;

// The axes of a window follow those of the rows and the channels.
inline constexpr size_t first_spatial_axis = 2;

// Along one axis. Tap k of window i reads the input at i stride + k dilation - before.
struct Window {
    int64_t span() const { return (taps - 1) * dilation + 1; }

    int64_t taps;
    int64_t stride;
    int64_t dilation;
    int64_t before;
    int64_t after;
    int64_t count = 0;
};

// In a stream's chunk, this replaces what a node's attributes say of its windows along the steps.
struct StepWindow {
    size_t axis;
    int64_t dilation;
    int64_t before;
    int64_t count;
    Value counted_taps; // by an average, unless it counts them all
};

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
    const std::vector<ResolvedGraph> *graphs = nullptr; // of its attributes
    const StepWindow *step_window = nullptr;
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
// The graph has one output, and an input for each of the values.
Value applied(Builder &builder, Graph graph, const Values &values);
// Less its mean along those axes, and times `scale`.
struct Standardized {
    Standardized(Builder &builder, const Value &given, const Axes &axes, float epsilon);

    Value mean;
    Value variance;
    Value scale;
    Value result;
};
// The axes stay, with a size of 1.
Value reduced(Builder &builder, Reduce::Kind kind, const Value &value, const Axes &axes);
Value gathered_elements(Builder &builder, const Value &data, const Value &indices, size_t axis);
// A vector, turned to lie along this axis of a tensor of this rank. A scalar stays one.
Value along_axis(const Value &vector, size_t axis, size_t rank);
Value matrix_product(Builder &builder, Value left, Value right);
// Without a bias. It takes the call's attributes.
Value convolution(Call &call, const Value &input, const Value &weights);
Values resize(Call &call);

// ---- What a stream needs of an operator's reading ----

struct Cut {
    size_t axis;
    Bounds bounds;

    bool operator==(const Cut &) const = default;
};
std::vector<Cut> cuts_of(Call &call); // of a Slice

struct Padding {
    size_t mode;
    Axes axes;
    Shape before;
    Shape after;
    Value filler;
    bool is_constant = mode == 0;
};
Padding padding_of(Call &call);

// Of a convolution or a pooling.
std::vector<Window> windows_of(Call &call);
// Whether a Resize that enlarges an axis by this factor only repeats each element so often.
bool resize_repeats(Call &call, int64_t factor);
// Of a recurrent node, as the node takes it. None stands for zeros.
Value initial_state_of(Call &call, size_t input);
size_t axis_of_transform(Call &call); // of a DFT

} // namespace rnnc::graph
