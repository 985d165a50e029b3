#include "graph/value.hpp"

#include "base/sort_few.hpp"

#include <algorithm>
#include <numeric>

namespace rnnc::graph {
namespace {

Shape permuted(const Shape &values, const Axes &axes) {
    Shape result;
    for (const size_t axis : axes) result.push_back(values[axis]);
    return result;
}

template <class List>
auto at(List &list, size_t index) {
    return list.begin() + static_cast<int64_t>(index);
}

void check_broadcasts(const Shape &shape, const Shape &wanted) {
    if (broadcast_shape(shape, wanted) != wanted)
        reject("the shape ", shape_text(shape), " does not broadcast to ", shape_text(wanted));
}

Shape broadcast_strides(const Shape &shape, const Shape &strides, size_t rank) {
    Shape result(rank - shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis)
        result.push_back(shape[axis] == 1 ? 0 : strides[axis]);
    return result;
}

} // namespace

size_t checked_axis(int64_t axis, size_t rank) {
    const auto count = static_cast<int64_t>(rank);
    if (axis < -count || axis >= count)
        reject("the axis ", axis, " is outside a tensor of rank ", rank);
    return axis < 0 ? axis + count : axis;
}

void check_same_type(const Value &left, const Value &right) {
    if (!are_interchangeable(left.type, right.type))
        reject("its inputs are ", name_of(left.type), " and ", name_of(right.type),
               "; expected one type");
}

Axes in_order(size_t rank) {
    Axes axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    return axes;
}

Shape broadcast_shape(const Shape &left, const Shape &right) {
    Shape shape = left.size() >= right.size() ? left : right;
    const Shape &shorter = left.size() >= right.size() ? right : left;
    auto size = shape.end() - std::ssize(shorter);
    for (const int64_t other : shorter) {
        if (*size != other && *size != 1 && other != 1)
            reject("the shapes ", shape_text(left), " and ", shape_text(right),
                   " do not broadcast");
        if (*size == 1) *size = other;
        ++size;
    }
    return shape;
}

Shape dense_strides(const Shape &shape, const Axes &order) {
    Shape strides(shape.size());
    int64_t stride = 1;
    for (size_t place = order.size(); place-- > 0;) {
        const size_t axis = order[place];
        strides[axis] = shape[axis] == 1 ? 0 : stride;
        stride *= shape[axis];
    }
    return strides;
}

// From the last axes on, each run of old axes that is dense is cut into new ones.
std::optional<Shape> strides_as(const Shape &shape, const Shape &strides, const Shape &wanted) {
    Shape result(wanted.size());
    size_t next = shape.size();
    int64_t left = 1; // of the run at hand
    int64_t stride = 0;
    for (size_t axis = wanted.size(); axis-- > 0;) {
        while (left % wanted[axis] != 0) {
            if (shape[--next] == 1) continue;
            if (left == 1) stride = strides[next];
            if (strides[next] != stride * left) return std::nullopt;
            left *= shape[next];
        }
        result[axis] = wanted[axis] == 1 ? 0 : stride;
        stride *= wanted[axis];
        left /= wanted[axis];
    }
    return result;
}

void merge_loops(Shape &shape, const Axes &order, std::span<Shape *const> strides) {
    Shape merged;
    Axes innermost; // of the old loops that make each new one
    for (const size_t axis : order) {
        if (shape[axis] == 1) continue;
        if (merged.empty() || std::ranges::any_of(strides, [&](const Shape *each) {
                return (*each)[innermost.back()] != (*each)[axis] * shape[axis];
            })) {
            merged.push_back(1);
            innermost.push_back(axis);
        }
        merged.back() *= shape[axis];
        innermost.back() = axis;
    }
    check_size("the number of loops in one operation", std::ssize(merged), 0, max_loops - 1);
    if (merged == shape && std::ranges::is_sorted(innermost) && !merged.empty()) return;
    for (Shape *each : strides) *each = merged.empty() ? Shape{0} : permuted(*each, innermost);
    shape = merged.empty() ? Shape{1} : std::move(merged);
}

Expr Term::of(std::span<const Expr> operands) const {
    SmallVector<Expr, 4> values;
    for (const auto &[term, count] : arguments) {
        // Whether a value is stored on its way depends on the shapes, and must change no bits.
        values.push_back(term ? term->of(operands.first(count)).rounded() : operands.front());
        operands = operands.subspan(count);
    }
    return formula(values);
}

void Term::add_nodes(NodeList &nodes) const {
    for (const auto &[term, count] : arguments)
        if (term) term->add_nodes(nodes);
    if (node != nullptr && std::ranges::count(nodes, node) == 0) nodes.push_back(node);
}

Value::Value() = default;
Value::Value(const Value &other) = default;
Value::Value(Value &&other) noexcept = default;
Value &Value::operator=(const Value &other) = default;
Value &Value::operator=(Value &&other) noexcept = default;
Value::~Value() = default;

Value::Value(DataType type, const Shape &shape, std::shared_ptr<Block> block)
    : type(type), shape(shape) {
    count_of(shape, max_stored_elements);
    View &view = operands.emplace_back();
    view.block = std::move(block);
    view.strides = shape;
    for (int64_t axis = std::ssize(shape), stride = 1; axis-- > 0; stride *= shape[axis])
        view.strides[axis] = shape[axis] == 1 ? 0 : stride;
}

bool Value::is_constant() const {
    return std::ranges::all_of(operands,
                               [](const View &each) { return each.block->is_constant(); });
}

size_t Value::checked_axis(int64_t axis) const { return graph::checked_axis(axis, rank()); }

bool Value::is_dense() const {
    int64_t stride = 1;
    for (size_t axis = rank(); axis-- > 0; stride *= shape[axis])
        if (shape[axis] != 1 && view().strides[axis] != stride) return false;
    return true;
}

// A product's units come last. Otherwise the operand that varies most leads, and the others settle
// the axes along which it stands still.
Axes Value::order() const {
    if (rank() < 2) return in_order(rank());
    const auto extent = [&](const View &operand) {
        int64_t count = 1;
        for (size_t axis = 0; axis < rank(); ++axis)
            count *= operand.strides[axis] != 0 ? shape[axis] : 1;
        return count;
    };
    const View &leader =
        product ? operands[*product] : *std::ranges::max_element(operands, {}, extent);
    const auto place = [&](size_t axis) -> std::pair<int, int64_t> {
        if (shape[axis] == 1) return {0, 0};
        if (leader.strides[axis] != 0) return {2, -std::abs(leader.strides[axis])};
        if (!product || operands[*product + 1].strides[axis] == 0) return {1, 0};
        return {3, -std::abs(operands[*product + 1].strides[axis])};
    };
    Axes axes = in_order(rank());
    sort_few(axes, [&](size_t axis) { return std::pair(place(axis), axis); });
    // Where none has every axis, as in an outer product, the order of the shape is the likeliest.
    if (!product && extent(leader) != count())
        sort_few(axes, [&](size_t axis) { return std::pair(shape[axis] != 1, axis); });
    return axes;
}

Value Value::with_type(DataType other) const {
    Value result = *this;
    result.type = other;
    return result;
}

Value Value::transposed(const Axes &axes) const {
    Value result = *this;
    result.shape = permuted(shape, axes);
    for (View &operand : result.operands) operand.strides = permuted(operand.strides, axes);
    return result;
}

Value Value::with_axis_last(size_t axis) const {
    Axes axes = in_order(rank());
    std::rotate(at(axes, axis), at(axes, axis + 1), axes.end());
    return transposed(axes);
}

Value Value::with_last_axis_at(size_t axis) const {
    Axes axes = in_order(rank());
    std::rotate(at(axes, axis), axes.end() - 1, axes.end());
    return transposed(axes);
}

Value Value::sliced(size_t axis, int64_t first, int64_t count, int64_t step) const {
    Value result = *this;
    result.shape[axis] = count;
    for (View &operand : result.operands) {
        if (count != 0) operand.offset += first * operand.strides[axis];
        operand.strides[axis] *= count > 1 ? step : 0;
    }
    return result;
}

Value Value::picked(size_t axis, int64_t index) const {
    Value result = sliced(axis, index, 1);
    result.shape.erase(at(result.shape, axis));
    for (View &operand : result.operands) operand.strides.erase(at(operand.strides, axis));
    return result;
}

Value Value::with_new_axis(size_t axis, int64_t size) const {
    Value result = *this;
    result.shape.insert(at(result.shape, axis), size);
    for (View &operand : result.operands) operand.strides.insert(at(operand.strides, axis), 0);
    return result;
}

View Value::view_over(const Shape &wanted, size_t operand) const {
    View view = operands[operand];
    if (wanted == shape) return view;
    check_broadcasts(shape, wanted);
    view.strides = broadcast_strides(shape, view.strides, wanted.size());
    return view;
}

Value Value::broadcast_to(const Shape &wanted) const {
    Value result = *this;
    if (wanted == shape) return result;
    check_broadcasts(shape, wanted);
    result.shape = wanted;
    for (View &operand : result.operands)
        operand.strides = broadcast_strides(shape, operand.strides, wanted.size());
    return result;
}

Value Value::windows(size_t axis, int64_t count, int64_t stride, int64_t taps,
                     int64_t dilation) const {
    Value result = sliced(axis, 0, count, stride);
    result.shape.push_back(taps);
    for (size_t index = 0; index < operands.size(); ++index)
        result.operands[index].strides.push_back(taps > 1 ? operands[index].strides[axis] * dilation
                                                          : 0);
    return result;
}

Value Value::diagonal(size_t first, size_t second) const {
    Value result = *this;
    for (View &operand : result.operands) operand.strides[first] += operand.strides[second];
    return result.picked(second, 0);
}

std::optional<Value> Value::viewed_as(const Shape &wanted) const {
    Value result = *this;
    result.shape = wanted;
    for (View &operand : result.operands) {
        std::optional<Shape> strides =
            count() == 0 ? Shape(wanted.size()) : strides_as(shape, operand.strides, wanted);
        if (!strides) return std::nullopt;
        operand.strides = std::move(*strides);
    }
    return result;
}

} // namespace rnnc::graph
