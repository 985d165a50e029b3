// The operators of quantized files. Codes of 8 and 16 bits are held as f32, so these are formulas.
// An engine may take their products on integers, but gives the sums as f32. So a long product is
// cut into pieces whose sums an f32 holds exactly.
#include "graph/operators.hpp"

#include <algorithm>
#include <cmath>

namespace rnnc::graph {
namespace {

using Codes = std::span<const Expr>;

std::pair<float, float> range_of(DataType type) {
    switch (type) {
    case DataType::u8: return {0, UINT8_MAX};
    case DataType::s8: return {INT8_MIN, INT8_MAX};
    case DataType::u16: return {0, UINT16_MAX};
    case DataType::s16: return {INT16_MIN, INT16_MAX};
    default: refuse("it quantizes to ", name_of(type), "; expected integers of 8 or 16 bits");
    }
}

Value quantized(Builder &builder, const Value &x, const Value &scale, const Value &zero,
                DataType type) {
    return builder.combine(
        type, {builder.cast(x, DataType::f32), scale, zero}, [range = range_of(type)](Codes each) {
            const Expr ratio = each[0] / each[1];
            return clamp(rounded(if_at_most(ratio, ratio, ratio, range.first)) + each[2],
                         range.first, range.second);
        });
}

// A scale or a zero point: one number, one for each place along an axis, or one for each block
// there.
Value spread(Call &call, size_t index) {
    Builder &builder = call.builder;
    if (!call.has(index)) return scalar(0);
    const Value &x = call[0];
    const Value given = builder.stored(builder.cast(call[index], DataType::f32));
    const int64_t block = call.take_integer("block_size", 0);
    if (given.count() == 1 && block == 0) return builder.reshaped(given, {});
    const size_t axis = call.take_axis(1);
    if (block == 0 && given.rank() == 1)
        return along_axis(given, axis, x.rank()).broadcast_to(x.shape);
    if (block <= 0 || given.rank() != x.rank())
        reject("its input ", in_quotes(call.node.input(index)), " is ", shape_text(given.shape),
               ", which does not suit a block_size of ", block);
    return builder.gathered(given, axis, builder.counting(x.shape[axis], block))
        .broadcast_to(x.shape);
}

Values quantize(Call &call) {
    const int64_t named = call.take_integer("output_dtype", 0);
    const DataType type = call.has(2)  ? call[2].type
                          : named != 0 ? checked_type(named)
                                       : DataType::u8;
    static_cast<void>(call[1]);
    return {quantized(call.builder, call[0], spread(call, 1), spread(call, 2), type)};
}

Values dequantize(Call &call) {
    const int64_t named = call.take_integer("output_dtype", 0);
    const DataType type = named != 0 ? checked_type(named) : call.floating(1).type;
    if (!is_floating(type)) reject("its output_dtype is ", name_of(type));
    return {call.builder.combine(
        type, {call.builder.cast(call[0], DataType::f32), spread(call, 1), spread(call, 2)},
        [](Codes x) { return (x[0] - x[2]) * x[1]; })};
}

Values quantize_dynamically(Call &call) {
    Builder &builder = call.builder;
    const Value x = builder.stored(call.floating(0));
    const auto extreme = [&](Reduce::Kind kind) {
        return builder.reshaped(reduced(builder, kind, x, in_order(x.rank())), {});
    };
    const Value least = extreme(Reduce::Kind::minimum);
    const Value scale = builder.stored(
        builder.combine(DataType::f32, {least, extreme(Reduce::Kind::maximum)}, [](Codes bounds) {
            const Expr span = at_least(0, bounds[1]) - at_most(0, bounds[0]);
            return if_at_most(span, 0, 1, span / UINT8_MAX);
        }));
    const Value zero = builder.stored(builder.combine(DataType::u8, {least, scale}, [](Codes each) {
        return rounded(clamp(0 - at_most(0, each[0]) / each[1], 0, UINT8_MAX));
    }));
    return {quantized(builder, x, scale, zero, DataType::u8), scale, zero};
}

// A scale or a zero point of a product's side, which may have one for each place along this axis.
Value of_side(Call &call, size_t index, const Value &side, size_t axis) {
    if (!call.has(index)) return scalar(0);
    const Value given = call.builder.stored(call.builder.cast(call[index], DataType::f32));
    return given.count() == 1  ? call.builder.reshaped(given, {})
           : given.rank() == 1 ? along_axis(given, axis, side.rank())
                               : given;
}

Value centred(Call &call, size_t codes, size_t zero, size_t axis) {
    const Value &side = call[codes];
    if (side.type != DataType::u8 && side.type != DataType::s8)
        reject("its input ", in_quotes(call.node.input(codes)), " is ", name_of(side.type),
               "; expected u8 or s8");
    return call.builder.stored(call.builder.combine(
        DataType::centred_code, {side, of_side(call, zero, side, axis).broadcast_to(side.shape)},
        [](Codes x) { return x[0] - x[1]; }));
}

struct CentredWeights {
    Value weights;
    int64_t most_depth; // of a piece
};

// A difference of two codes is at most 255, but constant weights are mostly so much smaller that
// they need no cutting. The depth goes over these axes, and pieces are cut along the first of them.
CentredWeights centred_weights(Call &call, size_t codes, size_t zero, size_t unit_axis,
                               const Axes &depth) {
    constexpr int64_t most_sum = (1 << 24) / UINT8_MAX;
    Builder &builder = call.builder;
    const Values kept = call.prepared({codes, zero}, [&] {
        const Value weights = centred(call, codes, zero, unit_axis);
        if (!weights.is_constant()) return Values{weights, scalar(INFINITY)};
        const Value sizes =
            builder.combine(DataType::f32, {weights}, [](Codes x) { return magnitude(x[0]); });
        return Values{weights, reduced(builder, Reduce::Kind::maximum,
                                       reduced(builder, Reduce::Kind::sum, sizes, depth),
                                       in_order(weights.rank()))};
    });
    if (builder.known_numbers(kept[1]).front() <= most_sum) return {kept[0], max_tensor_elements};
    int64_t taps = 1;
    for (const size_t axis : std::span(depth).subspan(1)) taps *= kept[0].shape[axis];
    if (taps > most_sum / UINT8_MAX)
        refuse("its kernel has ", taps, " taps; such integers are supported with up to ",
               most_sum / UINT8_MAX);
    return {kept[0], most_sum / UINT8_MAX / std::max<int64_t>(taps, 1)};
}

// The sum of part(a piece of the depth), as s32.
Value sum_in_pieces(Builder &builder, int64_t depth, int64_t most,
                    const std::function<Value(Range)> &part) {
    Value total = builder.whole_numbers_as_s32(part({0, std::min(most, depth)}));
    for (int64_t first = most; first < depth; first += most)
        total =
            arithmetic(builder, Map::Function::add, total,
                       builder.whole_numbers_as_s32(part({first, std::min(first + most, depth)})));
    return total;
}

size_t axis_from_end(const Value &value, size_t count) {
    return std::max(value.rank(), count) - count;
}

// The arguments are the places of the inputs.
Value integer_product(Call &call, size_t left_codes, size_t left_zero, size_t right_codes,
                      size_t right_zero) {
    const Value left = centred(call, left_codes, left_zero, axis_from_end(call[left_codes], 2));
    const Value &given = call[right_codes];
    const size_t depth_axis = axis_from_end(given, 2);
    if (left.rank() == 0 || given.rank() == 0 || left.shape.back() != given.shape[depth_axis])
        reject("it cannot multiply ", shape_text(left.shape), " by ", shape_text(given.shape));
    const CentredWeights right =
        centred_weights(call, right_codes, right_zero, given.rank() - 1, {depth_axis});
    return sum_in_pieces(call.builder, left.shape.back(), right.most_depth, [&](Range piece) {
        return matrix_product(call.builder, left.sliced(left.rank() - 1, piece.first, piece.size()),
                              right.weights.sliced(depth_axis, piece.first, piece.size()));
    });
}

Value integer_convolution(Call &call, size_t input_codes, size_t input_zero, size_t weight_codes,
                          size_t weight_zero) {
    Builder &builder = call.builder;
    const Value input = centred(call, input_codes, input_zero, 1);
    const Value &weights = call[weight_codes];
    const int64_t groups = call.take_integer("group", 1);
    if (weights.rank() < 3 || input.rank() < 3 || groups < 1 || input.shape[1] % groups != 0 ||
        input.shape[1] / groups != weights.shape[1])
        reject("its weights ", shape_text(weights.shape), " in ", counted(groups, "group"),
               " do not suit its input ", shape_text(input.shape));
    Axes depth = in_order(weights.rank());
    depth.erase(depth.begin());
    const CentredWeights own = centred_weights(call, weight_codes, weight_zero, 0, depth);
    return sum_in_pieces(builder, weights.shape[1], own.most_depth, [&](Range piece) {
        const Value by_group =
            input.windows(1, groups, weights.shape[1], weights.shape[1], 1).with_last_axis_at(2);
        Shape shape = input.shape;
        shape[1] = groups * piece.size();
        return convolution(call,
                           builder.reshaped(by_group.sliced(2, piece.first, piece.size()), shape),
                           own.weights.sliced(1, piece.first, piece.size()));
    });
}

// The inputs of both QLinear operators are three for each side, and then the result's scale and
// zero.
Values requantized(Call &call, const Value &sums, size_t left_axis, size_t right_axis) {
    Builder &builder = call.builder;
    for (const size_t index : {1, 4, 6}) call.floating(index);
    const Value factor =
        builder.combine(DataType::f32,
                        {of_side(call, 1, sums, left_axis), of_side(call, 4, sums, right_axis),
                         builder.reshaped(call[6], {})},
                        [](Codes scale) { return scale[0] * scale[1] / scale[2]; });
    return {quantized(
        builder,
        arithmetic(builder, Map::Function::multiply, builder.cast(sums, DataType::f32), factor),
        scalar(1), builder.reshaped(call[7], {}), call[7].type)};
}

Values quantized_product(Call &call) {
    const Value sums = integer_product(call, 0, 2, 3, 5);
    return requantized(call, sums, axis_from_end(sums, 2), axis_from_end(sums, 1));
}

Values quantized_convolution(Call &call) {
    Value sums = integer_convolution(call, 0, 2, 3, 5);
    if (call.has(8))
        sums = arithmetic(call.builder, Map::Function::add, sums,
                          along_axis(call[8], 1, sums.rank()).broadcast_to(sums.shape));
    return requantized(call, sums, 1, 1);
}

} // namespace

Operators quantizing_operators() {
    constexpr std::string_view of_convolution =
        "auto_pad dilations group kernel_shape pads strides";
    static constexpr auto list = std::to_array<Operator>({
        {"QuantizeLinear", 3, "axis block_size output_dtype saturate", quantize},
        {"DequantizeLinear", 3, "axis block_size output_dtype", dequantize},
        {"DynamicQuantizeLinear", 1, "", quantize_dynamically},
        {"MatMulInteger", 4, "",
         [](Call &call) { return Values{integer_product(call, 0, 2, 1, 3)}; }},
        {"ConvInteger", 4, of_convolution,
         [](Call &call) { return Values{integer_convolution(call, 0, 2, 1, 3)}; }},
        {"QLinearMatMul", 8, "", quantized_product},
        {"QLinearConv", 9, of_convolution, quantized_convolution},
    });
    return list;
}

} // namespace rnnc::graph
