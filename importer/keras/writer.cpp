// The operations of a Writer.
#include "importer/keras/call.hpp"

#include <algorithm>
#include <numeric>

namespace rnnc::importer::keras {
namespace {

Shape broadcast(Shape left, Shape right) {
    if (left.size() < right.size()) std::swap(left, right);
    for (size_t at = left.size() - right.size(); const int64_t size : right) {
        int64_t &own = left[at++];
        if (own == 1 || (own == open_size && size != 1)) own = size;
        if (own != size && size != 1 && size != open_size)
            reject("it combines tensors of the sizes ", own, " and ", size);
    }
    return left;
}

// Open if any of the sizes is.
int64_t product_of(std::span<const int64_t> sizes) {
    return std::ranges::count(sizes, open_size) != 0 ? open_size : graph::count_of(sizes);
}

} // namespace

Tensor Writer::as(DataType type, const Tensor &x) {
    if (!x) reject("an input of it is missing");
    if (x.type == type) return x;
    return {add("Cast", {x.name}, concat("to=", static_cast<int>(type))), x.shape, type, x.mask};
}

Tensor Writer::map(std::string_view operator_name, const Tensors &operands,
                   std::string_view attributes) {
    Names names;
    Shape shape;
    for (const Tensor &each : operands) {
        names.push_back(each.name);
        shape = broadcast(shape, each.shape);
    }
    const bool compares = operator_name == "Equal" || operator_name == "Greater";
    return {add(operator_name, names, attributes), shape,
            compares ? DataType::boolean : operands.back().type};
}

Tensor Writer::reduce(std::string_view operator_name, const Tensor &x, const Shape &axes,
                      bool keeps) {
    Shape counted_axes;
    for (const int64_t axis : axes) counted_axes.push_back(x.axis(axis));
    Shape shape;
    for (int64_t axis = 0; axis < x.rank(); ++axis) {
        const bool is_reduced = std::ranges::count(counted_axes, axis) != 0;
        if (!is_reduced || keeps) shape.push_back(is_reduced ? 1 : x.shape[axis]);
    }
    if (axes.empty()) return x;
    return {add(operator_name, {x.name, integers(counted_axes)}, keeps ? "" : "keepdims=0"), shape};
}

Tensor Writer::any_or_all(bool is_any, const Tensor &x, const Shape &axes, bool keeps) {
    return bools(reduce(is_any ? "ReduceMax" : "ReduceMin", floats(bools(x)), axes, keeps));
}

Tensor Writer::transposed(const Tensor &x, const Shape &order) {
    Shape shape;
    for (const int64_t axis : order) shape.push_back(x.shape[x.axis(axis)]);
    if (shape.size() != x.shape.size())
        reject("it orders ", order.size(), " of ", x.rank(), " axes");
    return x.with(add("Transpose", {x.name}, concat("perm=", shape_text(order))), shape);
}

Tensor Writer::with_axis_moved(const Tensor &x, int64_t from, int64_t to) {
    from = x.axis(from);
    to = x.axis(to);
    if (from == to) return x;
    Shape order;
    for (int64_t axis = 0; axis < x.rank(); ++axis)
        if (axis != from) order.push_back(axis);
    order.insert(order.begin() + to, from);
    return transposed(x, order);
}

Tensor Writer::with_new_axis(const Tensor &x, int64_t axis) {
    check_size("the rank of a tensor", x.rank() + 1, 0, graph::max_rank);
    Tensor wider = x;
    wider.shape.push_back(1);
    axis = wider.axis(axis);
    std::rotate(wider.shape.begin() + axis, wider.shape.end() - 1, wider.shape.end());
    wider.name = add("Unsqueeze", {x.name, integers({axis})});
    return wider;
}

Tensor Writer::reshaped(const Tensor &x, int64_t kept_axes, Shape rest) {
    x.axis(kept_axes - 1);
    check_size("the rank of a tensor", kept_axes + std::ssize(rest), 0, graph::max_rank);
    const int64_t count = product_of(std::span(x.shape).subspan(kept_axes));
    if (auto *open = std::ranges::find(rest, open_size); open != rest.end() && count != open_size) {
        *open = 1;
        *open = count / std::max<int64_t>(product_of(rest), 1);
    }
    if (count != open_size && (count != product_of(rest) || count == 0))
        reject("it cannot make ", shape_text(rest), " of ", count, " numbers");
    Shape shape(x.shape.begin(), x.shape.begin() + kept_axes);
    Shape asked(kept_axes, 0);
    for (const int64_t size : rest) {
        shape.push_back(size);
        asked.push_back(size);
    }
    return x.with(add("Reshape", {x.name, integers(asked)}), shape);
}

Tensor Writer::sliced(const Tensor &x, int64_t axis, int64_t start, int64_t count) {
    Shape shape = x.shape;
    shape[x.axis(axis)] = count;
    const int64_t end = start + count == 0 ? INT64_MAX : start + count;
    return x.with(add("Slice", {x.name, integers({start}), integers({end}), integers({axis})}),
                  shape);
}

Tensor Writer::reversed(const Tensor &x, int64_t axis) {
    return x.with(add("Slice", {x.name, integers({-1}), integers({INT64_MIN}), integers({axis}),
                                integers({-1})}),
                  x.shape);
}

Tensor Writer::joined(const Tensors &parts, int64_t axis) {
    axis = parts.front().axis(axis);
    Names names;
    Shape shape = parts.front().shape;
    shape[axis] = open_size;
    Shape lengths;
    for (const Tensor &part : parts) {
        check_shape("input", part.shape, shape);
        names.push_back(part.name);
        lengths.push_back(part.shape[axis]);
    }
    if (std::ranges::count(lengths, open_size) == 0)
        shape[axis] = std::reduce(lengths.begin(), lengths.end());
    check_size("the size of an axis", shape[axis], open_size, graph::max_tensor_elements);
    return {side_by_side(names, axis), shape, parts.front().type};
}

Tensor Writer::spread_like(const Tensor &x, const Tensor &other) {
    return x.with(add("Expand", {x.name, add("Shape", {other.name})}),
                  broadcast(x.shape, other.shape));
}

} // namespace rnnc::importer::keras
