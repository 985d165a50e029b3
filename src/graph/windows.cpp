// The operators that slide a window: convolutions and pooling. A window is a view whose rows
// overlap, so a convolution is a product over it, and nothing is copied but for padding.
#include "graph/operators.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rnnc::graph {
namespace {

using Function = Map::Function;

// Up to here a formula takes all the taps at once.
constexpr int64_t most_fused_taps = 32;

enum AutoPad : size_t { as_given, more_after, more_before, unpadded };

Shape list_of(Call &call, const char *name, size_t count, int64_t least, int64_t otherwise) {
    Shape values = call.take_integers(name).value_or(Shape{});
    if (values.empty()) values.assign(count, otherwise);
    if (values.size() != count)
        reject("its ", name, " has ", values.size(), " values; expected ", count);
    for (const int64_t value : values)
        if (value < least || value > max_tensor_elements)
            check_size(concat("a value of its ", name).c_str(), value, least, max_tensor_elements);
    return values;
}

size_t take_auto_pad(Call &call) {
    return call.take_choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
}

// `taps` is empty for a pooling, whose attribute then gives them.
std::vector<Window> take_windows(Call &call, const Value &input, const Shape &taps) {
    if (input.rank() <= first_spatial_axis)
        reject("its input is ", shape_text(input.shape),
               "; expected rows, channels and at least one more axis");
    const size_t rank = input.rank() - first_spatial_axis;
    const Shape kernel = taps.empty() || call.node.attribute("kernel_shape") != nullptr
                             ? list_of(call, "kernel_shape", rank, 1, 0)
                             : taps;
    if ((!taps.empty() && kernel != taps) || kernel.size() != rank ||
        std::ranges::count(kernel, 0) != 0)
        reject("its kernel ", shape_text(kernel), " does not suit its inputs");
    const Shape strides = list_of(call, "strides", rank, 1, 1);
    const Shape dilations = list_of(call, "dilations", rank, 1, 1);
    const Shape pads =
        take_auto_pad(call) == as_given ? list_of(call, "pads", 2 * rank, 0, 0) : Shape(2 * rank);
    std::vector<Window> windows;
    windows.reserve(rank);
    for (size_t axis = 0; axis < rank; ++axis)
        windows.push_back(
            {kernel[axis], strides[axis], dilations[axis], pads[axis], pads[rank + axis]});
    return windows;
}

bool takes_step_window(const Call &call, size_t index, Window &window) {
    const StepWindow *given = call.step_window;
    if (given == nullptr || given->axis != first_spatial_axis + index) return false;
    window = {window.taps, window.stride, given->dilation, given->before, 0, given->count};
    return true;
}

void share_padding(Window &window, int64_t total, bool has_more_after) {
    const int64_t half = total >> 1;
    window.before = has_more_after ? half : total - half;
    window.after = total - window.before;
}

std::vector<Window> sliding_windows(Call &call, const Value &input, const Shape &taps) {
    std::vector<Window> windows = take_windows(call, input, taps);
    const size_t mode = take_auto_pad(call);
    for (size_t index = 0; index < windows.size(); ++index) {
        Window &window = windows[index];
        if (takes_step_window(call, index, window)) continue;
        const int64_t size = input.shape[first_spatial_axis + index];
        if (mode == more_after || mode == more_before)
            share_padding(window,
                          std::max<int64_t>((divide_up(size, window.stride) - 1) * window.stride +
                                                window.span() - size,
                                            0),
                          mode == more_after);
        const int64_t room = size + window.before + window.after - window.span();
        const bool rounds_up = call.take_flag("ceil_mode") && mode == as_given;
        if (room + (rounds_up ? window.stride - 1 : 0) < 0)
            reject("its window spans ", window.span(), ", but the padded axis ",
                   first_spatial_axis + index, " of ", shape_text(input.shape), " only ",
                   room + window.span());
        window.count = 1 + (rounds_up ? divide_up(room, window.stride) : room / window.stride);
        if (rounds_up && (window.count - 1) * window.stride >= size + window.before) --window.count;
    }
    return windows;
}

Axes channels_last(size_t rank) {
    Axes order = in_order(rank);
    std::rotate(order.begin() + 1, order.begin() + first_spatial_axis, order.end());
    return order;
}

// To just what the windows cover.
Value padded_for(Builder &builder, const Value &input, std::span<const Window> windows,
                 float filler, const Axes &order) {
    Shape before(input.rank());
    Shape after(input.rank());
    for (size_t axis = first_spatial_axis; const Window &window : windows) {
        before[axis] = window.before;
        after[axis] =
            (window.count - 1) * window.stride + window.span() - window.before - input.shape[axis];
        ++axis;
    }
    return builder.stored(builder.padded(input, before, after, scalar(filler), order));
}

// A depthwise convolution has nothing for a product's lanes to share, so it is a formula of shifted
// views. Both are [rows, channels, places..., taps...].
Value sum_over_taps(Builder &builder, const Value &input, const Value &weights, size_t rank) {
    Value total;
    const std::span taps = std::span(input.shape).last(rank);
    for (int64_t tap = 0; tap < count_of(taps); ++tap) {
        Values terms{input, weights};
        for (int64_t axis = std::ssize(taps), left = tap; axis-- > 0; left /= taps[axis])
            for (Value &term : terms) term = term.picked(term.rank() - 1, left % taps[axis]);
        if (tap != 0) terms.push_back(total);
        total = builder.combine(input.type, terms, [](std::span<const Expr> x) {
            return x.size() == 2 ? x[0] * x[1] : x[0] * x[1] + x[2];
        });
        total.operation_count = std::min(total.operation_count, 2);
    }
    return total;
}

// The weights are [groups, a group's units, a group's channels, taps...].
Value convolve(Builder &builder, const Value &given, Value weights, std::vector<Window> windows) {
    const size_t rank = windows.size();
    Shape shape{given.shape[0], weights.shape[0] * weights.shape[1]};
    for (size_t index = 0; index < rank; ++index) {
        // Taps that see only padding are left out.
        Window &window = windows[index];
        const int64_t first =
            divide_up(std::max<int64_t>(window.before - (window.count - 1) * window.stride, 0),
                      window.dilation);
        const int64_t last =
            divide_up(std::max<int64_t>(given.shape[first_spatial_axis + index] + window.before, 0),
                      window.dilation);
        window.taps = std::max<int64_t>(std::min(last, window.taps) - first, 0);
        window.before -= first * window.dilation;
        weights = weights.sliced(3 + index, first, window.taps);
        shape.push_back(window.count);
    }
    if (count_of(shape) == 0 || weights.count() == 0)
        return scalar(0, given.type).broadcast_to(shape);

    const bool is_depthwise = weights.shape[1] == 1 && weights.shape[2] == 1 &&
                              weights.count() <= most_fused_taps * weights.shape[0];
    // Lanes cannot run along windows that skip places.
    constexpr int64_t channels_that_fill_lanes = 8;
    const bool skips = windows.back().stride > 1 && weights.shape[0] >= channels_that_fill_lanes;
    const Axes order = is_depthwise && !skips ? Axes{} : channels_last(given.rank());
    Value input = padded_for(builder, given, windows, 0, order);
    if (is_depthwise && skips && input.view().strides.back() == 1)
        input = builder.copied(input, order);
    // Every window would otherwise be copied: for having too many runs, or to be narrowed.
    if (!is_depthwise && weights.shape[2] > 1 && input.view().strides[1] != 1 &&
        (count_of(std::span(weights.shape).subspan(3)) > Stage::max_runs ||
         (builder.choices.least_narrow_run != 0 &&
          weights.shape[2] >= builder.choices.least_narrow_run)))
        input = builder.copied(input, order);
    input = input.windows(1, weights.shape[0], weights.shape[2], weights.shape[2], 1);
    for (size_t index = 0; index < rank; ++index) {
        const Window &window = windows[index];
        input = input.windows(first_spatial_axis + index, window.count, window.stride, window.taps,
                              window.dilation);
        weights = weights.with_new_axis(2);
    }
    // Now [rows, groups, places..., channels, taps...] and [groups, units, 1..., channels,
    // taps...].
    if (is_depthwise)
        return sum_over_taps(builder, input.picked(2 + rank, 0),
                             weights.picked(2 + rank, 0).picked(1, 0), rank);
    // The channels go innermost in the depth, as they do in memory.
    return builder.reshaped(builder.contract(input.with_axis_last(2 + rank).with_new_axis(2),
                                             weights.with_axis_last(2 + rank), 1 + rank),
                            shape);
}

// Cuts the first axis into the groups.
Value grouped(Call &call, const Value &input, const Value &weights, size_t channel_axis) {
    const int64_t groups = call.take_integer("group", 1);
    if (input.rank() <= first_spatial_axis || weights.rank() != input.rank() || groups < 1 ||
        groups > max_tensor_elements || weights.shape[0] % groups != 0 ||
        input.shape[1] != weights.shape[channel_axis] * (channel_axis == 1 ? groups : 1))
        reject("its weights ", shape_text(weights.shape), " in ", counted(groups, "group"),
               " do not suit its input ", shape_text(input.shape));
    Shape shape = weights.shape;
    shape[0] /= groups;
    shape.insert(shape.begin(), groups);
    return call.builder.reshaped(call.builder.stored(weights), shape);
}

Shape taps_of(const Value &weights) {
    return {weights.shape.begin() + first_spatial_axis, weights.shape.end()};
}

Value with_bias(Call &call, const Value &sums) {
    if (!call.has(2)) return sums;
    if (call[2].shape != Shape{sums.shape[1]})
        reject("its bias is ", shape_text(call[2].shape), "; expected [", sums.shape[1], "]");
    return arithmetic(call.builder, Function::add, sums, along_axis(call[2], 1, sums.rank()));
}

// The places of the output that are `phase` past a multiple of the stride see only some of the
// taps, and those make a plain convolution. Returns it, and leaves the weights with just those
// taps.
Window window_of_phase(const Window &whole, int64_t phase, Value &weights, size_t axis) {
    const int64_t common = std::gcd(whole.stride, whole.dilation);
    const int64_t period = whole.stride / common;
    int64_t first = 0;
    while (first < std::min(period, whole.taps) &&
           (phase + whole.before - first * whole.dilation) % whole.stride != 0)
        ++first;
    const int64_t taps = first < period ? divide_up(whole.taps - first, period) : 0;
    const int64_t last = first + (taps - 1) * period;
    weights = weights.sliced(axis, last, taps, -period);
    return {taps,
            1,
            whole.dilation / common,
            (last * whole.dilation - phase - whole.before) / whole.stride,
            0,
            divide_up(whole.count - phase, whole.stride)};
}

// Of a transposed convolution, each with the size of its output as the count.
std::vector<Window> spreading_windows(Call &call) {
    std::vector<Window> windows = take_windows(call, call[0], taps_of(call[1]));
    const size_t rank = windows.size();
    const size_t mode = take_auto_pad(call);
    const Shape extra = list_of(call, "output_padding", rank, 0, 0);
    Shape wanted = call.take_integers("output_shape").value_or(Shape{});
    if (wanted.size() == rank + first_spatial_axis)
        wanted.erase(wanted.begin(), wanted.begin() + first_spatial_axis);
    if (!wanted.empty() && (wanted.size() != rank || count_of(wanted) == 0))
        reject("its output_shape is ", shape_text(wanted), "; expected ", rank, " sizes");

    for (size_t index = 0; index < rank; ++index) {
        Window &window = windows[index];
        if (takes_step_window(call, index, window)) continue;
        const int64_t size = call[0].shape[first_spatial_axis + index];
        const int64_t whole = (size - 1) * window.stride + extra[index] + window.span();
        window.count = !wanted.empty() ? wanted[index]
                       : mode == more_after || mode == more_before
                           ? size * window.stride
                           : whole - window.before - window.after;
        if (!wanted.empty() || mode == more_after || mode == more_before)
            share_padding(window, std::max<int64_t>(whole - window.count, 0), mode == more_after);
    }
    return windows;
}

Values transposed_convolution(Call &call) {
    Builder &builder = call.builder;
    Value weights = grouped(call, call.floating(0), call.floating(1), 0);
    weights = weights.with_axis_last(2).with_last_axis_at(1);
    const std::vector<Window> windows = spreading_windows(call);
    Shape shape{call[0].shape[0], weights.shape[0] * weights.shape[1]};
    Shape phases;
    for (const Window &window : windows) {
        shape.push_back(window.count);
        phases.push_back(std::min(window.stride, window.count));
    }
    count_of(shape);
    const int64_t count = count_of(phases);
    check_size("the product of its strides", count, 0, 1 << 16);
    const Value input = count == 1 ? call[0] : builder.stored(call[0]);
    const Value result =
        count == 1 ? Value()
                   : builder.allocate(input.type, shape, channels_last(shape.size()),
                                      std::ranges::all_of(call.inputs, &Value::is_constant));
    for (int64_t number = 0; number < count; ++number) {
        Value taps = weights;
        Value target = result;
        std::vector<Window> own;
        for (int64_t index = 0, left = number; index < std::ssize(windows);
             left /= phases[index++]) {
            own.push_back(window_of_phase(windows[index], left % phases[index], taps, 3 + index));
            if (count != 1)
                target = target.sliced(first_spatial_axis + index, left % phases[index],
                                       own.back().count, windows[index].stride);
        }
        const Value part = with_bias(call, convolve(builder, input, taps, own));
        if (count == 1) return {part};
        builder.store(part, target);
    }
    return {result};
}

// One axis after another, which comes to the same for a sum and for a maximum.
Value pooled(Builder &builder, Value value, std::span<const Window> windows, bool averages) {
    for (size_t axis = first_spatial_axis; const Window &window : windows) {
        const Value taps = builder.stored(value).windows(axis++, window.count, window.stride,
                                                         window.taps, window.dilation);
        if (window.taps > most_fused_taps) {
            value = builder.reduce(averages ? Reduce::Kind::sum : Reduce::Kind::maximum, taps);
            continue;
        }
        value = taps.picked(value.rank(), 0);
        for (int64_t tap = 1; tap < window.taps; ++tap)
            value = arithmetic(builder, averages ? Function::add : Function::maximum, value,
                               taps.picked(value.rank(), tap));
    }
    return value;
}

Values max_pool(Call &call) {
    if (is_wide_integer(call[0].type) || call[0].type == DataType::boolean)
        reject("its input is ", name_of(call[0].type));
    const std::vector<Window> windows = sliding_windows(call, call[0], {});
    return {pooled(call.builder, padded_for(call.builder, call[0], windows, -INFINITY, {}), windows,
                   false)};
}

Values average_pool(Call &call) {
    Builder &builder = call.builder;
    const std::vector<Window> windows = sliding_windows(call, call.floating(0), {});
    const Value result =
        pooled(builder, padded_for(builder, call[0], windows, 0, {}), windows, true);
    const bool counts_padding = call.take_flag("count_include_pad");
    Value divisor = scalar(1);
    for (size_t axis = first_spatial_axis; const Window &window : windows) {
        if (const StepWindow *given = call.step_window;
            given != nullptr && given->axis == axis && given->counted_taps.exists()) {
            divisor = arithmetic(builder, Function::multiply, divisor, given->counted_taps);
            ++axis;
            continue;
        }
        const Range counted{counts_padding ? 0 : window.before,
                            window.before + call[0].shape[axis] +
                                (counts_padding ? window.after : 0)};
        const auto taps_before = [&](int64_t end) {
            return std::min(divide_up(std::max<int64_t>(end, 0), window.dilation), window.taps);
        };
        std::vector<float> counts;
        for (int64_t start = 0; std::ssize(counts) < window.count; start += window.stride)
            counts.push_back(static_cast<float>(taps_before(counted.last - start) -
                                                taps_before(counted.first - start)));
        if (std::ranges::adjacent_find(counts, std::not_equal_to()) == counts.end())
            counts.resize(1);
        divisor = arithmetic(builder, Function::multiply, divisor,
                             along_axis(float_constant(counts), axis++, result.rank()));
    }
    return {arithmetic(builder, Function::divide, result, divisor)};
}

} // namespace

Value convolution(Call &call, const Value &input, const Value &weights) {
    const Value groups = grouped(call, input, weights, 1);
    return convolve(call.builder, input, groups, sliding_windows(call, input, taps_of(weights)));
}

std::vector<Window> windows_of(Call &call) {
    if (call.node.is("ConvTranspose")) return spreading_windows(call);
    const size_t weights = call.node.is("QLinearConv") ? 3 : 1;
    return sliding_windows(call, call[0], call.has(weights) ? taps_of(call[weights]) : Shape{});
}

Operators window_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"Conv", 3, "auto_pad dilations group kernel_shape pads strides",
         [](Call &call) {
             return Values{with_bias(call, convolution(call, call.floating(0), call.floating(1)))};
         }},
        {"ConvTranspose", 3,
         "auto_pad dilations group kernel_shape output_padding output_shape pads strides",
         transposed_convolution},
        {"MaxPool", 1, "auto_pad ceil_mode dilations kernel_shape pads storage_order strides",
         max_pool},
        {"AveragePool", 1,
         "auto_pad ceil_mode count_include_pad dilations kernel_shape pads strides", average_pool},
        {"Resize", 4,
         "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside "
         "extrapolation_value keep_aspect_ratio_policy mode nearest_mode",
         resize},
    });
    return list;
}

} // namespace rnnc::graph
