// A tensor while a graph is being lowered. It is either a view of a block, or *pending*: a formula
// of some views, which may hold one product. Element-wise operators extend a formula, and changes
// of layout apply to each of its views. So a product, its bias, its activation and a residual
// become one Stage, which writes where a Concat or a Pad wants it, with no pattern to match.
#pragma once

#include "graph/program.hpp"

#include <functional>

namespace rnnc::graph {

using Formula = std::function<Expr(std::span<const Expr>)>;
using Axes = SmallVector<size_t, 6>;

// A formula of other terms and of single operands, which take a value's operands in turn.
struct Term {
    struct Argument {
        std::shared_ptr<const Term> term; // null for an operand
        size_t operand_count;
    };

    Expr of(std::span<const Expr> operands) const;
    // Adds those of this term and its arguments that the list lacks.
    void add_nodes(NodeList &nodes) const;

    Formula formula;
    SmallVector<Argument, 3> arguments;
    const Node *node = nullptr; // that it comes from
};

// The loops over which a product is summed. Changes of layout leave them alone.
struct Depth {
    Shape sizes;
    Shape source_steps;
    Shape weight_steps;
    bool multiplies_codes = false; // as in Product
    bool keeps_loops = false;      // its last loop alone is a run, however the source lies
};

struct Value {
    // These are out of line, since they are too long to repeat in every operator.
    Value();
    Value(const Value &other);
    Value(Value &&other) noexcept;
    Value &operator=(const Value &other);
    Value &operator=(Value &&other) noexcept;
    ~Value();
    // Dense, in the order of its axes.
    Value(DataType type, const Shape &shape, std::shared_ptr<Block> block);

    // An input that is left out does not.
    bool exists() const { return !operands.empty(); }
    bool is_pending() const { return term != nullptr; }
    bool is_constant() const;
    size_t rank() const { return shape.size(); }
    int64_t count() const { return count_of(shape); }
    // An axis may be counted from the end.
    size_t checked_axis(int64_t axis) const;
    // These two are for one that is not pending.
    const View &view() const { return operands.front(); }
    bool is_dense() const;
    // That of an operand, broadcast to this shape.
    View view_over(const Shape &wanted, size_t operand = 0) const;

    // From the outermost axis in memory to the innermost, as it lies or as it would best be
    // written.
    Axes order() const;

    // The new axis i is the old axes[i].
    Value with_type(DataType other) const; // which holds its numbers in the same way
    Value transposed(const Axes &axes) const;
    Value with_axis_last(size_t axis) const;
    Value with_last_axis_at(size_t axis) const;
    Value sliced(size_t axis, int64_t first, int64_t count, int64_t step = 1) const;
    Value reversed(size_t axis) const { return sliced(axis, shape[axis] - 1, shape[axis], -1); }
    // Without that axis.
    Value picked(size_t axis, int64_t index) const;
    Value with_new_axis(size_t axis, int64_t size = 1) const;
    Value broadcast_to(const Shape &wanted) const;
    // Along `axis` lie `count` windows, `stride` apart. A new last axis goes through each.
    Value windows(size_t axis, int64_t count, int64_t stride, int64_t taps, int64_t dilation) const;
    // Without `second`, whose index is now that of `first`.
    Value diagonal(size_t first, size_t second) const;
    // Empty if no strides give it. The counts are equal.
    std::optional<Value> viewed_as(const Shape &wanted) const;

    DataType type = DataType::undefined;
    Shape shape;
    SmallVector<View, 1> operands;

    std::shared_ptr<const Term> term;
    int operation_count = 0;
    // Those of the product are this operand and the next. The formula gets their sum for both.
    std::optional<size_t> product;
    std::shared_ptr<const Depth> depth;

    bool is_static = false; // the same whatever the graph's inputs are, even their shapes
};

// A value or a temporary one, for lists that would otherwise copy it.
class ValueRef {
public:
    ValueRef(const Value &value) : value_(&value) {} // NOLINT(google-explicit-constructor)
    const Value &operator*() const { return *value_; }
    const Value *operator->() const { return value_; }

private:
    const Value *value_;
};
using ValueRefs = SmallVector<ValueRef, 4>;

size_t checked_axis(int64_t axis, size_t rank);
// As Python takes the bound of a slice.
inline int64_t clamped(int64_t index, int64_t size, int64_t least, int64_t most) {
    return std::max(least, std::min(index < 0 ? index + size : index, most));
}
// All floating-point types count as one.
void check_same_type(const Value &left, const Value &right);
Axes in_order(size_t rank);
Shape broadcast_shape(const Shape &left, const Shape &right);
Shape dense_strides(const Shape &shape, const Axes &order);
// Those of the same elements in another shape of as many, if there are any.
std::optional<Shape> strides_as(const Shape &shape, const Shape &strides, const Shape &wanted);

// Puts the loops in this order, drops those of one turn, and merges those that every view takes as
// one. At least one is left.
void merge_loops(Shape &shape, const Axes &order, std::span<Shape *const> strides);

// For what a node's inputs or attributes get wrong, and for what they may ask but is not done.
template <class... Parts>
[[noreturn]] void reject(const Parts &...parts) {
    fail_with(RNN_INVALID_ARGUMENT, {parts...});
}
template <class... Parts>
[[noreturn]] void refuse(const Parts &...parts) {
    fail_with(RNN_UNSUPPORTED, {parts...});
}

} // namespace rnnc::graph
