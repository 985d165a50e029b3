// Constants, shapes, and the operators that only say where elements lie. Most are views.
#include "base/sort_few.hpp"
#include "graph/lowering.hpp"

#include <algorithm>
#include <cmath>

namespace rnnc::graph {
namespace {

Shape required(std::optional<Shape> list, const char *name) {
    if (!list) reject("it lacks its ", name);
    return std::move(*list);
}

Shape checked_shape(Shape shape) {
    check_size("a tensor's rank", std::ssize(shape), 0, max_rank);
    count_of(shape);
    return shape;
}

Values constant(Call &call) {
    using Type = Attribute::Type;
    if (const Attribute *given = call.take("value", Type::tensor)) return {value_of(given->tensor)};
    if (const Attribute *given = call.take("value_ints", Type::integers))
        return {integer_constant(given->integers)};
    if (const Attribute *given = call.take("value_floats", Type::numbers))
        return {float_constant(given->numbers)};
    if (call.node.attribute("value_float") != nullptr)
        return {scalar(call.take_number("value_float", 0))};
    return {integer_constant({call.take_integer("value_int")}).picked(0, 0)};
}

Values constant_of_shape(Call &call) {
    const Attribute *given = call.take("value", Attribute::Type::tensor);
    const Value one =
        given != nullptr ? call.builder.reshaped(value_of(given->tensor), {}) : scalar(0);
    return {one.broadcast_to(checked_shape(required(call.integers(0), "shape")))};
}

Values shape(Call &call) {
    const Shape &sizes = call[0].shape;
    const int64_t rank = std::ssize(sizes);
    const int64_t first = clamped(call.take_integer("start", 0), rank, 0, rank);
    return {integer_constant(
        {sizes.begin() + first,
         sizes.begin() + clamped(call.take_integer("end", rank), rank, first, rank)})};
}

Values range(Call &call) {
    const DataType type = call[0].type;
    const auto list = [&]<class Number>(Number start, Number limit, Number delta) {
        if (delta == 0) reject("its delta is 0");
        const long double count =
            std::ceil(std::is_integral_v<Number> ? (static_cast<long double>(limit) - start) / delta
                                                 : (static_cast<double>(limit) - start) / delta);
        if (!(count <= max_tensor_elements))
            fail(RNN_LIMIT_EXCEEDED, "its range is past the limit of 2^28 elements");
        const Value result =
            call.builder.allocate(std::is_integral_v<Number> ? DataType::s64 : type,
                                  {count > 0 ? static_cast<int64_t>(count) : 0}, {}, true);
        for (int64_t at = 0; at < result.shape[0]; ++at)
            result.view().start<Number>()[at] =
                static_cast<Number>(start + static_cast<long double>(at) * delta);
        return Values{call.builder.cast(result, type)};
    };
    if (!is_floating(type))
        return list(call.single_integer(0), call.single_integer(1), call.single_integer(2));
    const auto number = [&](size_t index) {
        return call.builder.known_numbers(call.builder.reshaped(call[index], {})).front();
    };
    return list(number(0), number(1), number(2));
}

Values reshape(Call &call) {
    const Value &input = call[0];
    Shape sizes = required(call.integers(1), "shape");
    const bool allows_zero = call.take_flag("allowzero");
    for (size_t axis = 0; axis < std::min(sizes.size(), input.rank()); ++axis)
        if (sizes[axis] == 0 && !allows_zero) sizes[axis] = input.shape[axis];
    if (const auto open = std::ranges::find(sizes, -1); open != sizes.end()) {
        *open = 1;
        const int64_t others = count_of(sizes);
        *open = -1;
        if (others == 0 || input.count() % others != 0)
            reject("the shape ", shape_text(input.shape), " cannot become ", shape_text(sizes));
        *open = input.count() / others;
    }
    return {call.builder.reshaped(input, checked_shape(sizes))};
}

Values flatten(Call &call) {
    const std::span sizes = call[0].shape;
    const int64_t given = call.take_integer("axis", 1);
    const size_t axis = given == std::ssize(sizes) ? given : call[0].checked_axis(given);
    return {call.builder.reshaped(call[0],
                                  {count_of(sizes.first(axis)), count_of(sizes.subspan(axis))})};
}

Values squeeze(Call &call) {
    Value result = call[0];
    const std::optional<Axes> axes = call.axes(1, "axes", result.rank());
    for (size_t axis = result.rank(); axis-- > 0;) {
        if (axes && !axes->empty() ? std::ranges::count(*axes, axis) == 0 : result.shape[axis] != 1)
            continue;
        if (result.shape[axis] != 1)
            reject("it cannot drop the axis ", axis, " of ", shape_text(call[0].shape));
        result = result.picked(axis, 0);
    }
    return {result};
}

Values unsqueeze(Call &call) {
    Value result = call[0];
    const size_t rank = result.rank() + required(call.integers(1, "axes"), "axes").size();
    check_size("a tensor's rank", static_cast<int64_t>(rank), 0, max_rank);
    Axes axes = call.axes(1, "axes", rank).value_or(Axes{});
    sort_few(axes);
    for (const size_t axis : axes) result = result.with_new_axis(axis);
    return {result};
}

Values transpose(Call &call) {
    Axes backwards = in_order(call[0].rank());
    std::ranges::reverse(backwards);
    const Axes axes = call.axes(1, "perm", backwards.size()).value_or(backwards);
    if (axes.size() != backwards.size())
        reject("its perm has ", axes.size(), " axes, but its input has ", backwards.size());
    return {call[0].transposed(axes)};
}

Values slice(Call &call) {
    Value result = call[0];
    for (const auto &[axis, bounds] : cuts_of(call))
        result = call.builder.sliced(result, axis, bounds);
    return {std::move(result)};
}

Values split_up(Call &call) {
    const size_t axis = call.take_axis(0);
    const Value input = call.builder.stored(call[0]);
    const int64_t size = input.shape[axis];
    const int64_t count = std::ssize(call.node.outputs);
    if (call.take_integer("num_outputs", count) != count)
        reject("its num_outputs is not the number of its outputs, ", count);
    Shape sizes = call.integers(1, "split").value_or(Shape{});
    if (sizes.empty() && call.opset < 18 && size % count != 0)
        reject("it cannot split ", size, " into ", count, " equal parts");
    for (int64_t left = size, is_even = sizes.empty() ? 1 : 0;
         is_even != 0 && std::ssize(sizes) < count; left -= sizes.back())
        sizes.push_back(std::min(left, divide_up(size, count)));
    Values parts;
    parts.reserve(count);
    int64_t done = 0;
    for (const int64_t each : sizes) {
        if (each < 0 || each > size - done || std::ssize(sizes) != count) break;
        parts.emplace_back(input.sliced(axis, done, each));
        done += each;
    }
    if (done != size || std::ssize(parts) != count)
        reject("it cannot split ", size, " into ", shape_text(sizes), " for ",
               counted(count, "output"));
    return parts;
}

Values concatenate(Call &call) {
    for (size_t index = 0; index < call.inputs.size(); ++index) static_cast<void>(call[index]);
    return {call.builder.concatenated(call.inputs, call.take_axis(std::nullopt))};
}

Values expand(Call &call) {
    const Shape sizes = checked_shape(
        broadcast_shape(call[0].shape, checked_shape(required(call.integers(1), "shape"))));
    return {(count_of(sizes) == call[0].count() ? call[0] : call.builder.stored(call[0]))
                .broadcast_to(sizes)};
}

Values tile(Call &call) {
    const Shape repeats = required(call.integers(1), "repeats");
    Value result = call.builder.stored(call[0]);
    Shape sizes = result.shape;
    if (repeats.size() != sizes.size())
        reject("it has ", repeats.size(), " repeats, but its input has the rank ", sizes.size());
    count_of(repeats);
    for (size_t axis = sizes.size(); axis-- > 0;) {
        result = result.with_new_axis(axis, repeats[axis]);
        sizes[axis] *= repeats[axis];
    }
    return {call.builder.reshaped(result, sizes)};
}

enum PadMode : size_t { with_constant, reflecting, with_edge, wrapping_around };

// Of the element that a place outside the axis repeats.
int64_t source_of(size_t mode, int64_t index, int64_t size) {
    if (mode == with_edge || size == 1) return std::clamp<int64_t>(index, 0, size - 1);
    const int64_t period = mode == wrapping_around ? size : 2 * size - 2;
    const int64_t within = (index % period + period) % period;
    return within < size ? within : period - within;
}

Values pad(Call &call) {
    Builder &builder = call.builder;
    Value result = call[0];
    const auto [mode, axes, before, after, filler, is_constant] = padding_of(call);
    if (is_constant) return {builder.padded(result, before, after, filler)};

    // The tables of indices grow with the result, so it is checked before they are made.
    count_of(padded_shape(result.shape, before, after));
    // What is cut goes first, and is not repeated.
    const auto cuts = [](Shape sizes) {
        for (int64_t &size : sizes) size = std::min<int64_t>(size, 0);
        return sizes;
    };
    result = builder.padded(result, cuts(before), cuts(after), filler);
    for (const size_t axis : axes) {
        if (before[axis] <= 0 && after[axis] <= 0) continue;
        result = builder.stored(result);
        const int64_t size = result.shape[axis];
        if (size == 0) reject("it repeats the elements of an empty axis");
        const auto border = [&, how = mode](int64_t first, int64_t count) {
            const Value indices =
                builder.allocate(DataType::s64, {std::max<int64_t>(count, 0)}, {}, true);
            for (int64_t at = 0; at < count; ++at)
                indices.view().start<int64_t>()[at] = source_of(how, first + at, size);
            return builder.gathered(result, axis, indices);
        };
        result = builder.concatenated(
            std::array{border(-before[axis], before[axis]), result, border(size, after[axis])},
            axis);
    }
    return {result};
}

Values triangle(Call &call) {
    Builder &builder = call.builder;
    const Value &input = call[0];
    const int64_t rows = input.shape[input.checked_axis(-2)];
    const int64_t columns = input.shape.back();
    const int64_t diagonal = call.has(1) ? call.single_integer(1) : 0;
    const bool is_upper = call.take_flag("upper", true);
    if (input.count() == 0) return {input};
    // One number for each diagonal, from the lowest on, of which each row sees a window.
    const Value kept = builder.allocate(DataType::boolean, {rows + columns - 1}, {}, true);
    for (int64_t at = 1 - rows; at < columns; ++at)
        kept.view().start<float>()[at + rows - 1] =
            (is_upper ? at >= diagonal : at <= diagonal) ? 1 : 0;
    return {select(builder, kept.windows(0, rows, 1, columns, 1).reversed(0), input,
                   scalar(0, input.type))};
}

} // namespace

std::vector<Cut> cuts_of(Call &call) {
    const Shape starts = required(call.integers(1, "starts"), "starts");
    const Shape ends = required(call.integers(2, "ends"), "ends");
    const Axes axes = call.axes(3, "axes", call[0].rank())
                          .value_or(in_order(std::min(starts.size(), call[0].rank())));
    const Shape steps = call.integers(4).value_or(Shape(starts.size(), 1));
    if (ends.size() != starts.size() || axes.size() != starts.size() ||
        steps.size() != starts.size())
        reject("its starts, ends, axes and steps differ in number");
    std::vector<Cut> cuts;
    cuts.reserve(axes.size());
    for (size_t index = 0; index < axes.size(); ++index)
        cuts.push_back({axes[index], {starts[index], ends[index], steps[index]}});
    return cuts;
}

Padding padding_of(Call &call) {
    Builder &builder = call.builder;
    const size_t mode = call.take_choice("mode", {"constant", "reflect", "edge", "wrap"});
    const Shape pads = required(call.integers(1, "pads"), "pads");
    const Axes axes = call.axes(3, "", call[0].rank()).value_or(in_order(call[0].rank()));
    if (pads.size() != 2 * axes.size())
        reject("it has ", pads.size(), " pads for ", axes.size(), " axes");
    Shape before(call[0].rank());
    Shape after(call[0].rank());
    for (size_t index = 0; index < axes.size(); ++index)
        std::tie(before[axes[index]], after[axes[index]]) =
            std::pair(pads[index], pads[axes.size() + index]);
    const Value filler = call.has(2) ? builder.cast(builder.reshaped(call[2], {}), call[0].type)
                                     : scalar(call.take_number("value", 0), call[0].type);
    return {mode, axes, before, after, filler};
}

Operators layout_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"Identity", 1, "", [](Call &call) { return Values{call[0]}; }},
        {"Constant", 0, "value value_float value_floats value_int value_ints", constant},
        {"ConstantOfShape", 1, "value", constant_of_shape},
        {"Shape", 1, "start end", shape},
        {"Size", 1, "",
         [](Call &call) { return Values{integer_constant({call[0].count()}).picked(0, 0)}; }},
        {"Range", 3, "", range},
        {"Reshape", 2, "allowzero", reshape},
        {"Flatten", 1, "axis", flatten},
        {"Squeeze", 2, "axes", squeeze},
        {"Unsqueeze", 2, "axes", unsqueeze},
        {"Transpose", 1, "perm", transpose},
        {"Slice", 5, "starts ends axes", slice},
        {"Split", 2, "axis split num_outputs", split_up},
        {"Concat", any_number, "axis", concatenate},
        {"Expand", 2, "", expand},
        {"Tile", 2, "", tile},
        {"Trilu", 2, "upper", triangle},
        {"Pad", 4, "mode pads value", pad},
    });
    return list;
}

} // namespace rnnc::graph
