// Resize, one axis after another: each new place gathers its nearest element, or blends two.
#include "graph/operators.hpp"

#include <algorithm>
#include <cmath>

namespace rnnc::graph {
namespace {

enum Coordinates : size_t {
    half_pixel,
    half_pixel_symmetric,
    pytorch_half_pixel,
    align_corners,
    asymmetric,
    half_pixel_for_nearest,
    crop
};
enum Rounding : size_t { half_down, half_up, down, up };

struct ResizedAxis {
    // Where a place of the output lies in the input. This is in f32, as ONNX Runtime has it, since
    // the nearest element can depend on the rounding.
    float source_of(size_t coordinates, int64_t place) const {
        const auto at = static_cast<float>(place);
        const auto old_size = static_cast<float>(size);
        const auto new_size = static_cast<float>(count);
        const float centred = (at + 0.5F) / scale - 0.5F;
        switch (coordinates) {
        case half_pixel: return centred;
        case half_pixel_symmetric:
            return old_size / 2 * (1 - new_size / (scale * old_size)) + centred;
        case pytorch_half_pixel: return count > 1 ? centred : 0;
        case align_corners: return count > 1 ? at * (old_size - 1) / (new_size - 1) : 0;
        case asymmetric: return at / scale;
        case half_pixel_for_nearest: return (at + 0.5F) / scale;
        default:
            return (count > 1 ? start + at * (end - start) / (new_size - 1) : (start + end) / 2) *
                   (old_size - 1);
        }
    }

    size_t axis;
    int64_t size;
    int64_t count = 0;
    float scale = 1;
    float start = 0; // these two of the part that is cropped
    float end = 1;
};

int64_t checked_count(double count) {
    if (std::isnan(count) || count < 0 || count > max_tensor_elements)
        reject("it would give an axis the size ", count);
    return static_cast<int64_t>(count);
}

std::vector<ResizedAxis> take_axes(Call &call, size_t coordinates) {
    const Value &input = call[0];
    const auto numbers = [&](size_t index) {
        return call.has(index) ? call.builder.known_numbers(call[index]) : std::vector<float>();
    };
    const std::vector<float> scales = numbers(call.opset < 11 ? 1 : 2);
    const std::vector<float> region = coordinates == crop ? numbers(1) : std::vector<float>();
    const Shape sizes = call.integers(3).value_or(Shape{});
    std::vector<ResizedAxis> axes;
    for (const size_t axis :
         call.axes(any_number, "axes", input.rank()).value_or(in_order(input.rank())))
        axes.push_back({axis, input.shape[axis]});
    if (scales.size() + sizes.size() != axes.size() || (!scales.empty() && !sizes.empty()) ||
        (coordinates == crop && region.size() != 2 * axes.size()))
        reject("it needs either a scale or a size for each of its ", axes.size(),
               " axes, and a roi if it crops");
    for (size_t index = 0; index < axes.size(); ++index) {
        ResizedAxis &each = axes[index];
        if (coordinates == crop)
            std::tie(each.start, each.end) = std::pair(region[index], region[axes.size() + index]);
        each.scale = sizes.empty()
                         ? scales[index]
                         : static_cast<float>(sizes[index]) / static_cast<float>(each.size);
        each.count = checked_count(sizes.empty() ? each.scale * static_cast<float>(each.size)
                                                 : static_cast<double>(sizes[index]));
    }
    // ONNX's reference then aligns the corner with the fraction, and ONNX Runtime with the whole
    // size.
    for (const ResizedAxis &each : axes)
        if (coordinates == align_corners && sizes.empty() &&
            each.scale * static_cast<float>(each.size) != static_cast<float>(each.count))
            refuse("its align_corners is ambiguous, since the scale ", each.scale,
                   " makes no whole size of ", each.size,
                   "; export it with sizes in place of scales");
    const size_t policy =
        call.take_choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
    if (policy == 0 || sizes.empty()) return axes;
    const auto [least, most] = std::ranges::minmax(axes, {}, &ResizedAxis::scale);
    for (ResizedAxis &each : axes) {
        each.scale = (policy == 1 ? least : most).scale;
        each.count = checked_count(std::round(each.scale * static_cast<float>(each.size)));
    }
    return axes;
}

float nearest(size_t rounding, float place) {
    return rounding == half_down ? std::ceil(place - 0.5F)
           : rounding == half_up ? std::floor(place + 0.5F)
           : rounding == down    ? std::floor(place)
                                 : std::ceil(place);
}

// For each new place: the old ones on either side, how far it lies towards the upper, and whether
// it lies within the old axis at all.
std::array<Value, 4> sources_along(Builder &builder, const ResizedAxis &axis, size_t coordinates,
                                   size_t rounding) {
    const auto list = [&](DataType type) { return builder.allocate(type, {axis.count}, {}, true); };
    const Value lower = list(DataType::s64), upper = list(DataType::s64),
                weight = list(DataType::f32), is_inside = list(DataType::boolean);
    const auto last = static_cast<float>(axis.size - 1);
    for (int64_t at = 0; at < axis.count; ++at) {
        const float place = axis.source_of(coordinates, at);
        const float within = std::min(last, std::max(0.0F, place));
        const float index = nearest(rounding, within);
        lower.view().start<int64_t>()[at] = std::min(static_cast<int64_t>(index), axis.size - 1);
        upper.view().start<int64_t>()[at] =
            std::min(static_cast<int64_t>(index) + 1, axis.size - 1);
        weight.view().start<float>()[at] = within - index;
        is_inside.view().start<float>()[at] = place == within ? 1 : 0;
    }
    return {lower, upper, weight, is_inside};
}

struct Method {
    bool is_linear;
    size_t coordinates;
    size_t rounding;
};

Method method_of(const Call &call) {
    const bool is_linear = call.take_choice("mode", {"nearest", "linear"}) == 1;
    const size_t coordinates =
        call.opset < 11 ? asymmetric
                        : call.take_choice("coordinate_transformation_mode",
                                           {"half_pixel", "half_pixel_symmetric",
                                            "pytorch_half_pixel", "align_corners", "asymmetric",
                                            "tf_half_pixel_for_nn", "tf_crop_and_resize"});
    const size_t rounding = call.take_choice(
        "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    return {is_linear, coordinates, rounding};
}

} // namespace

bool resize_repeats(Call &call, int64_t factor) {
    const auto [is_linear, coordinates, rounding] = method_of(call);
    if (coordinates == crop || (factor != 1 && (is_linear || coordinates == align_corners)))
        return false;
    // Every element's places are like the second's.
    const ResizedAxis axis{
        .axis = 0, .size = 3, .count = 3 * factor, .scale = static_cast<float>(factor)};
    for (int64_t at = factor; at < 2 * factor && factor != 1; ++at)
        if (nearest(call.opset >= 11 ? rounding : down, axis.source_of(coordinates, at)) != 1)
            return false;
    return true;
}

Values resize(Call &call) {
    Builder &builder = call.builder;
    const auto [is_linear, coordinates, rounding] = method_of(call);
    if (call.take_flag("antialias")) refuse("its antialias is 1, which is not supported");
    Value result = is_linear ? call.floating(0) : call[0];
    const std::vector<ResizedAxis> axes = take_axes(call, coordinates);
    // The tables of places grow with the result, so each shape on the way to it is checked first.
    for (Shape shape = result.shape; const ResizedAxis &each : axes) {
        shape[each.axis] = each.count;
        count_of(shape);
    }
    for (const ResizedAxis &each : axes) {
        if (each.scale == 1 && each.count == each.size && coordinates != crop) continue;
        if (each.size == 0 && each.count != 0) reject("it enlarges an empty axis");
        const size_t older = each.scale < 1 ? up : down;
        const auto [lower, upper, weight, is_inside] = sources_along(builder, each, coordinates,
                                                                     is_linear          ? down
                                                                     : call.opset >= 11 ? rounding
                                                                                        : older);
        const Value source = builder.stored(result);
        result = builder.gathered(source, each.axis, lower);
        if (is_linear)
            result = builder.combine(result.type,
                                     {result, builder.gathered(source, each.axis, upper),
                                      along_axis(weight, each.axis, result.rank())},
                                     [](std::span<const Expr> x) {
                                         return if_at_most(x[2], 0, x[0],
                                                           x[0] * (1 - x[2]) + x[1] * x[2]);
                                     });
        if (coordinates == crop)
            result = select(
                builder, along_axis(is_inside, each.axis, result.rank()), result,
                builder.cast(scalar(call.take_number("extrapolation_value", 0)), result.type));
    }
    return {result};
}

} // namespace rnnc::graph
