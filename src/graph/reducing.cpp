// The operators that work along axes: reductions, orders, softmax and the normalizations.
#include "base/sort_few.hpp"
#include "graph/operators.hpp"

#include <algorithm>
#include <cfloat>
#include <utility>

namespace rnnc::graph {
namespace {

using Kind = Reduce::Kind;
using Terms = std::span<const Expr>;

Axes axes_from(size_t first, size_t rank) {
    Axes axes = in_order(rank);
    axes.erase(axes.begin(), axes.begin() + static_cast<int64_t>(first));
    return axes;
}

Value sum_over(Builder &builder, const Value &x, const Axes &axes) {
    return reduced(builder, Kind::sum, x, axes);
}

Value mean_over(Builder &builder, const Value &x, const Axes &axes) {
    double count = 1;
    for (const size_t axis : axes) count *= static_cast<double>(x.shape[axis]);
    return arithmetic(builder, Map::Function::divide, sum_over(builder, x, axes),
                      scalar(count, x.type));
}

Value squared(Builder &builder, const Value &x) {
    if (!is_floating(x.type)) return arithmetic(builder, Map::Function::multiply, x, x);
    return builder.combine(x.type, {x}, [](Terms each) { return each[0] * each[0]; });
}

Value sum_of_squares(Builder &builder, const Value &x, const Axes &axes) {
    return sum_over(builder, squared(builder, x), axes);
}

Value first_norm(Builder &builder, const Value &x, const Axes &axes) {
    if (is_floating(x.type))
        return sum_over(builder,
                        builder.combine(x.type, {x}, [](Terms each) { return magnitude(each[0]); }),
                        axes);
    return sum_over(builder,
                    builder.map(Map::Function::maximum, x,
                                builder.map(Map::Function::subtract, scalar(0, x.type), x)),
                    axes);
}

// The root is not taken of 0, where its slope is infinite. A norm's gradient is then 0 there.
Value second_norm(Builder &builder, const Value &x, const Axes &axes) {
    return builder.combine(x.type, {sum_of_squares(builder, x, axes)}, [](Terms sum) {
        return if_at_most(sum[0], 0, 0, square_root(if_at_most(sum[0], 0, 1, sum[0])));
    });
}

Value log_of_sum(Builder &builder, const Value &x, const Axes &axes) {
    return builder.map(Map::Function::logarithm, sum_over(builder, x, axes));
}

Value exponentials(Builder &builder, const Value &x, const Value &largest) {
    return builder.combine(x.type, {x, largest},
                           [](Terms each) { return exponential_of(each[0] - each[1]); });
}

Value log_sum_exp(Builder &builder, const Value &given, const Axes &axes) {
    const Value x = builder.stored(given);
    // Finite, so that an infinite element does not become NaN.
    const Value largest = builder.stored(
        builder.combine(x.type, {reduced(builder, Kind::maximum, x, axes)},
                        [](Terms each) { return clamp(each[0], -FLT_MAX, FLT_MAX); }));
    return arithmetic(builder, Map::Function::add,
                      log_of_sum(builder, exponentials(builder, x, largest), axes), largest);
}

template <Kind kind>
Value plain(Builder &builder, const Value &x, const Axes &axes) {
    return reduced(builder, kind, x, axes);
}

Value without(Value value, Axes axes) {
    sort_few(axes, [&](size_t axis) { return value.rank() - axis; });
    for (const size_t axis : axes) value = value.picked(axis, 0);
    return value;
}

// Integers are taken as s64, or as f32 by a function that gives fractions.
template <Value (*function)(Builder &, const Value &, const Axes &),
          DataType integers_as = DataType::s64>
Values reduction(Call &call) {
    Builder &builder = call.builder;
    const Value &input = call[0];
    Axes axes = call.axes(1, "axes", input.rank()).value_or(Axes{});
    if (axes.empty() && !call.take_flag("noop_with_empty_axes")) axes = in_order(input.rank());
    Value result =
        function(builder, is_floating(input.type) ? input : builder.cast(input, integers_as), axes);
    if (!is_floating(input.type) && input.count() == 0 && result.count() != 0 &&
        input.type != DataType::s64)
        refuse("it reduces an empty axis of ", name_of(input.type), ", which is not supported");
    result = builder.cast(result, input.type);
    return {call.take_flag("keepdims", true) ? result : without(result, axes)};
}

template <Kind kind>
Values index_of_extreme(Call &call) {
    const size_t axis = call.take_axis(0);
    const int64_t size = call[0].shape[axis];
    if (size == 0) reject("its axis is empty");
    const bool takes_last = call.take_flag("select_last_index");
    Value index =
        call.builder
            .reduce(kind, (takes_last ? call.builder.stored(call[0]).reversed(axis) : call[0])
                              .with_axis_last(axis))
            .with_last_axis_at(axis);
    if (takes_last)
        index = call.builder.map(Map::Function::subtract,
                                 scalar(static_cast<double>(size - 1), DataType::s64), index);
    return {call.take_flag("keepdims", true) ? index : index.picked(axis, 0)};
}

// Always sorted, which is also one of the orders that sorted=0 allows.
Values top(Call &call) {
    const size_t axis = call.take_axis(-1);
    const Value input = call.builder.stored(call[0]);
    const int64_t count = call.has(1) ? call.single_integer(1) : call.take_integer("k");
    if (count < 0 || count > input.shape[axis])
        reject("its k is ", count, ", but its axis has the size ", input.shape[axis]);
    const Kind kind = call.take_flag("largest", true) ? Kind::largest_first : Kind::smallest_first;
    const Value indices =
        call.builder.reduce(kind, input.with_axis_last(axis), count).with_last_axis_at(axis);
    return {gathered_elements(call.builder, input, indices, axis), indices};
}

Values running_sum(Call &call) {
    Builder &builder = call.builder;
    const DataType type = call[0].type;
    const size_t last = call[0].rank() - 1;
    const size_t axis = call[0].checked_axis(call.single_integer(1));
    const bool reverses = call.take_flag("reverse");
    Value rows = builder.stored(is_floating(type) ? call[0] : builder.cast(call[0], DataType::s64))
                     .with_axis_last(axis);
    if (reverses) rows = rows.reversed(last);
    if (call.take_flag("exclusive") && rows.count() != 0)
        rows = builder.concatenated(
            std::array{scalar(0, rows.type).broadcast_to(rows.sliced(last, 0, 1).shape),
                       rows.sliced(last, 0, rows.shape[last] - 1)},
            last);
    rows = builder.reduce(Kind::running_sum, rows);
    return {builder.cast((reverses ? rows.reversed(last) : rows).with_last_axis_at(axis), type)};
}

template <bool takes_logarithm>
Values softmax(Call &call) {
    // Older opsets take all the later axes with it.
    const Axes axes =
        call.opset < 13 ? axes_from(call.take_axis(1), call[0].rank()) : Axes{call.take_axis(-1)};
    return {call.builder.softmax(call.floating(0), axes, takes_logarithm)};
}

float epsilon_of(const Call &call) { return call.take_number("epsilon", 1e-5F); }

Value inverse_deviation(Builder &builder, const Value &variance, float epsilon) {
    return builder.combine(variance.type, {variance},
                           [epsilon](Terms each) { return 1 / square_root(each[0] + epsilon); });
}

Standardized standardized(Call &call, const Value &x, const Axes &axes) {
    return {call.builder, x, axes, epsilon_of(call)};
}

Value scaled_and_shifted(Builder &builder, const Value &x, const Value &scale, const Value &shift) {
    const auto fitted = [&](const Value &each) {
        return builder.stored(each).broadcast_to(x.shape);
    };
    if (!shift.exists()) return arithmetic(builder, Map::Function::multiply, x, fitted(scale));
    return builder.combine(x.type, {x, fitted(scale), fitted(shift)},
                           [](Terms each) { return each[0] * each[1] + each[2]; });
}

// One of the node's vectors, along the channels.
Value by_channel(const Call &call, size_t index, const Value &x) {
    if (x.rank() < 2 || call[index].shape != Shape{x.shape[1]})
        reject("its input ", in_quotes(call.node.input(index)), " is ",
               shape_text(call[index].shape), ", which is not one for each channel of ",
               shape_text(x.shape));
    return along_axis(call.floating(index), 1, x.rank());
}

Values layer_normalization(Call &call) {
    const Standardized x =
        standardized(call, call.floating(0), axes_from(call.take_axis(-1), call[0].rank()));
    return {scaled_and_shifted(call.builder, x.result, call.floating(1),
                               call.has(2) ? call.floating(2) : Value()),
            x.mean, x.scale};
}

Values rms_normalization(Call &call) {
    Builder &builder = call.builder;
    const Value x = builder.stored(call.floating(0));
    const Value scale = inverse_deviation(
        builder, mean_over(builder, squared(builder, x), axes_from(call.take_axis(-1), x.rank())),
        epsilon_of(call));
    return {scaled_and_shifted(builder, arithmetic(builder, Map::Function::multiply, x, scale),
                               call.floating(1), {})};
}

Values instance_normalization(Call &call) {
    const Value scale = by_channel(call, 1, call[0]);
    const Standardized x = standardized(call, call.floating(0), axes_from(2, call[0].rank()));
    return {scaled_and_shifted(call.builder, x.result, scale, by_channel(call, 2, call[0]))};
}

Values group_normalization(Call &call) {
    Builder &builder = call.builder;
    Shape shape = call[0].shape;
    const int64_t groups = call.take_integer("num_groups");
    if (shape.size() < 2 || groups < 1 || shape[1] % groups != 0)
        reject("it cannot make ", groups, " groups of the channels of ", shape_text(shape));
    shape[1] /= groups;
    shape.insert(shape.begin() + 1, groups);
    const Value x =
        standardized(call, builder.reshaped(call.floating(0), shape), axes_from(2, shape.size()))
            .result;
    // Before opset 21 the scale and the shift have a number for each group.
    if (call.opset < 21)
        return {builder.reshaped(
            scaled_and_shifted(builder, x, by_channel(call, 1, x), by_channel(call, 2, x)),
            call[0].shape)};
    return {scaled_and_shifted(builder, builder.reshaped(x, call[0].shape),
                               by_channel(call, 1, call[0]), by_channel(call, 2, call[0]))};
}

Values batch_normalization(Call &call) {
    Builder &builder = call.builder;
    if (!call.take_flag("spatial", true)) refuse("its spatial is 0, which is not supported");
    const Value &x = call.floating(0);
    const Value scale = by_channel(call, 1, x);
    const Value shift = by_channel(call, 2, x);
    const Value mean = by_channel(call, 3, x);
    const Value variance = by_channel(call, 4, x);
    if (!call.take_flag("training_mode")) {
        const Value factor = arithmetic(builder, Map::Function::multiply, scale,
                                        inverse_deviation(builder, variance, epsilon_of(call)));
        return {scaled_and_shifted(builder, arithmetic(builder, Map::Function::subtract, x, mean),
                                   factor, shift)};
    }
    Axes axes = in_order(x.rank());
    axes.erase(axes.begin() + 1);
    const Standardized own = standardized(call, x, axes);
    const auto moved = [&, kept = call.take_number("momentum", 0.9F)](const Value &old,
                                                                      const Value &now) {
        return builder.reshaped(
            builder.combine(old.type, {old, now},
                            [kept](Terms each) { return each[0] * kept + each[1] * (1 - kept); }),
            {x.shape[1]});
    };
    return {scaled_and_shifted(builder, own.result, scale, shift), moved(mean, own.mean),
            moved(variance, own.variance)};
}

// Zeros stay zeros.
Values norm_normalization(Call &call) {
    const int64_t order = call.take_integer("p", 2);
    if (order != 1 && order != 2) reject("its p is ", order, "; expected 1 or 2");
    const Value x = call.builder.stored(call.floating(0));
    const Value norm =
        (order == 1 ? first_norm : second_norm)(call.builder, x, {call.take_axis(-1)});
    return {call.builder.combine(x.type, {x, norm}, [](Terms each) {
        return if_at_most(each[1], 0, 0, each[0] / each[1]);
    })};
}

Values local_response_normalization(Call &call) {
    Builder &builder = call.builder;
    const Value x = builder.stored(call.floating(0));
    const int64_t size = call.take_integer("size");
    check_size("its size", size, 1, max_tensor_elements);
    Shape before(x.rank());
    Shape after(x.rank());
    before[x.checked_axis(1)] = (size - 1) / 2;
    after[1] = size / 2;
    const Value squares =
        builder.stored(builder.padded(squared(builder, x), before, after, scalar(0)));
    const float rate = call.take_number("alpha", 1e-4F) / static_cast<float>(size);
    const Value base = builder.combine(
        x.type, {builder.reduce(Kind::sum, squares.windows(1, x.shape[1], 1, size, 1))},
        [rate, bias = call.take_number("bias", 1)](Terms sum) { return sum[0] * rate + bias; });
    return {arithmetic(
        builder, Map::Function::divide, x,
        builder.map(Map::Function::power, base, scalar(call.take_number("beta", 0.75F))))};
}

template <Value (*function)(Builder &, const Value &, const Axes &)>
Values global_pool(Call &call) {
    return {function(call.builder, call.floating(0),
                     axes_from(call[0].checked_axis(1) + 1, call[0].rank()))};
}

} // namespace

Standardized::Standardized(Builder &builder, const Value &given, const Axes &axes, float epsilon) {
    const Value x = builder.stored(given);
    mean = builder.stored(mean_over(builder, x, axes));
    variance = mean_over(
        builder,
        builder.combine(x.type, {x, mean},
                        [](Terms each) { return (each[0] - each[1]) * (each[0] - each[1]); }),
        axes);
    scale = builder.stored(inverse_deviation(builder, variance, epsilon));
    result = builder.combine(x.type, {x, mean, scale},
                             [](Terms each) { return (each[0] - each[1]) * each[2]; });
}

Value Builder::softmax(const Value &value, const Axes &axes, bool takes_logarithm) {
    const Value x = stored(value);
    const Value largest = reduced(*this, Kind::maximum, x, axes);
    const Value rises = stored(exponentials(*this, x, largest));
    if (!takes_logarithm)
        return arithmetic(*this, Map::Function::divide, rises, sum_over(*this, rises, axes));
    return combine(x.type, {x, largest, log_of_sum(*this, rises, axes)},
                   [](Terms each) { return each[0] - each[1] - each[2]; });
}

std::pair<Value, Value> Builder::continued_sum(const Value &value, const Value &totals) {
    const Value input = stored(value);
    const Value first = dense(totals);
    const Value sums = allocate(value.type, value.shape, {}, false);
    const Value last = allocate(DataType::s64, totals.shape, {}, false);
    const size_t axis = value.rank() - 1;
    emit({Reduce{Kind::running_sum, input.sliced(axis, 0, 1).view(), value.shape.back(),
                 input.view().strides.back(), sums.sliced(axis, 0, 1).view(), 1, first.view(),
                 last.view()},
          totals.shape});
    return {sums, last};
}

Value along_axis(const Value &vector, size_t axis, size_t rank) {
    Value result = vector;
    while (vector.rank() != 0 && axis + result.rank() < rank)
        result = result.with_new_axis(result.rank());
    return result;
}

// The axes are taken in the order in which they lie, so that they are likely to be one run.
Value reduced(Builder &builder, Kind kind, const Value &value, const Axes &axes) {
    Value input = builder.stored(value);
    Axes order;
    Shape rows;
    Shape result = input.shape;
    for (size_t axis = 0; axis < input.rank(); ++axis) {
        if (std::ranges::count(axes, axis) != 0) continue;
        order.push_back(axis);
        rows.push_back(input.shape[axis]);
    }
    rows.push_back(1);
    for (const size_t axis : input.order()) {
        if (std::ranges::count(axes, axis) == 0) continue;
        order.push_back(axis);
        rows.back() *= std::exchange(result[axis], 1);
    }
    if (rows.back() == 1) return input;
    return builder.reshaped(builder.reduce(kind, builder.reshaped(input.transposed(order), rows)),
                            result);
}

Operators reducing_operators() {
    constexpr std::string_view usual = "axes keepdims noop_with_empty_axes";
    static constexpr auto list = std::to_array<Operator>({
        {"ReduceSum", 2, usual, reduction<sum_over>},
        {"ReduceMean", 2, usual, reduction<mean_over>},
        {"ReduceMax", 2, usual, reduction<plain<Kind::maximum>>},
        {"ReduceMin", 2, usual, reduction<plain<Kind::minimum>>},
        {"ReduceProd", 2, usual, reduction<plain<Kind::product>>},
        {"ReduceL1", 2, usual, reduction<first_norm>},
        {"ReduceL2", 2, usual, reduction<second_norm, DataType::f32>},
        {"ReduceSumSquare", 2, usual, reduction<sum_of_squares>},
        {"ReduceLogSum", 2, usual, reduction<log_of_sum, DataType::f32>},
        {"ReduceLogSumExp", 2, usual, reduction<log_sum_exp, DataType::f32>},
        {"ArgMax", 1, "axis keepdims select_last_index", index_of_extreme<Kind::largest_first>},
        {"ArgMin", 1, "axis keepdims select_last_index", index_of_extreme<Kind::smallest_first>},
        {"TopK", 2, "axis k largest sorted", top},
        {"CumSum", 2, "exclusive reverse", running_sum},
        {"Softmax", 1, "axis", softmax<false>},
        {"LogSoftmax", 1, "axis", softmax<true>},
        {"LayerNormalization", 3, "axis epsilon stash_type", layer_normalization},
        {"RMSNormalization", 2, "axis epsilon stash_type", rms_normalization},
        {"InstanceNormalization", 3, "epsilon", instance_normalization},
        {"GroupNormalization", 3, "epsilon num_groups stash_type", group_normalization},
        {"BatchNormalization", 5, "epsilon momentum spatial training_mode", batch_normalization},
        {"LpNormalization", 1, "axis p", norm_normalization},
        {"LRN", 1, "alpha beta bias size", local_response_normalization},
        {"GlobalAveragePool", 1, "", global_pool<mean_over>},
        {"GlobalMaxPool", 1, "", global_pool<plain<Kind::maximum>>},
    });
    return list;
}

} // namespace rnnc::graph
