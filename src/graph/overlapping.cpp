// The operators that add overlapping frames up: ONNX's Col2Im, and our own OverlapAdd.
#include "graph/operators.hpp"

#include <algorithm>

namespace rnnc::graph {
namespace {

Value with_zeros_after(Builder &builder, const Value &value, int64_t size) {
    Shape after(value.rank());
    after.back() = size - value.shape.back();
    return builder.padded(value, Shape(value.rank()), after, scalar(0, value.type));
}

// From [..., frames, pieces, width] to [..., samples], where piece k comes k x delay frames late.
// Every sample is the sum of one term for each piece, in their order and with zeros for the frames
// that are missing. So its bits do not depend on where the run of frames starts or ends.
Value sum_of_delayed(Builder &builder, const Value &pieces, int64_t delay) {
    const size_t axis = pieces.rank() - 3;
    const int64_t count = pieces.shape[axis + 1];
    Shape margin(pieces.rank());
    margin[axis] = (count - 1) * delay;
    // Each term is then dense, however narrow a piece is.
    Axes order = in_order(pieces.rank());
    std::swap(order[axis], order[axis + 1]);
    const Value all = builder.padded(pieces, margin, margin, scalar(0, pieces.type), order);
    const int64_t frames = pieces.shape[axis] + margin[axis];
    Shape shape(pieces.shape.begin(), pieces.shape.end() - 2);
    shape.back() = frames * pieces.shape.back();
    Value total;
    for (int64_t piece = 0; piece < count; ++piece) {
        const Value term = builder.reshaped(
            all.picked(axis + 1, piece).sliced(axis, margin[axis] - piece * delay, frames), shape);
        total = piece == 0 ? term : arithmetic(builder, Map::Function::add, total, term);
    }
    return total;
}

// From [..., frames, taps] to [..., samples]. Tap k of frame i is added at i x step + k x dilation.
Value overlapped(Builder &builder, const Value &frames, int64_t step, int64_t dilation) {
    const size_t axis = frames.rank() - 2;
    const int64_t count = frames.shape[axis];
    const int64_t taps = frames.shape.back();
    const int64_t span = (taps - 1) * dilation + 1;
    Shape shape(frames.shape.begin(), frames.shape.end() - 1);
    shape.back() = std::max<int64_t>((count - 1) * step + span, 0);
    const int64_t samples = shape.back();
    if (count_of(shape) == 0 || frames.count() == 0)
        return scalar(0, frames.type).broadcast_to(shape);
    if (count == 1) step = std::min(step, span);

    Value pieces;
    if (dilation == 1) {
        shape.back() = count;
        shape.push_back(divide_up(taps, step));
        shape.push_back(step);
        pieces = builder.reshaped(with_zeros_after(builder, frames, round_up(taps, step)), shape);
    } else {
        // Each tap is a piece of one sample, and frames of zeros fill the steps.
        shape.back() = taps;
        shape.push_back(count * step);
        const Value by_tap = frames.with_axis_last(axis).with_new_axis(axis + 2);
        pieces = builder.reshaped(with_zeros_after(builder, by_tap, step), shape)
                     .with_axis_last(axis)
                     .with_new_axis(axis + 2);
    }
    return sum_of_delayed(builder, pieces, dilation).sliced(axis, 0, samples);
}

Values overlap_add(Call &call) {
    if (call.floating(0).rank() < 2)
        reject("its input is ", shape_text(call[0].shape), "; expected frames and their samples");
    const int64_t step = call.take_integer("frame_step");
    check_size("its frame_step", step, 1, max_tensor_elements);
    return {overlapped(call.builder, call[0], step, 1)};
}

Shape checked_sizes(const std::optional<Shape> &given, const char *name, size_t count,
                    int64_t least) {
    Shape sizes = given.value_or(Shape(count, least));
    if (sizes.size() != count)
        reject("its ", name, " has ", sizes.size(), " values; expected ", count);
    for (const int64_t size : sizes)
        check_size(concat("a value of its ", name).c_str(), size, least, max_tensor_elements);
    return sizes;
}

// One axis of the image after another.
Values columns_to_image(Call &call) {
    Builder &builder = call.builder;
    const size_t rank = call[1].count();
    check_size("the rank of its image", call[1].count(), 1, max_rank - 2);
    const Shape image = checked_sizes(builder.known_integers(call[1]), "image_shape", rank, 1);
    const Shape block = checked_sizes(builder.known_integers(call[2]), "block_shape", rank, 1);
    const Shape strides = checked_sizes(call.take_integers("strides"), "strides", rank, 1);
    const Shape dilations = checked_sizes(call.take_integers("dilations"), "dilations", rank, 1);
    const Shape pads = checked_sizes(call.take_integers("pads"), "pads", 2 * rank, 0);
    Shape places;
    for (size_t axis = 0; axis < rank; ++axis) {
        const int64_t room =
            image[axis] + pads[axis] + pads[rank + axis] - (block[axis] - 1) * dilations[axis] - 1;
        if (room < 0)
            reject("its block ", shape_text(block), " does not fit the image ", shape_text(image));
        places.push_back(room / strides[axis] + 1);
    }
    const Value &columns = call[0];
    if (columns.rank() != 3 || columns.shape[1] % count_of(block) != 0 ||
        columns.shape[2] != count_of(places))
        reject("its input is ", shape_text(columns.shape), "; expected rows, a multiple of ",
               count_of(block), ", and ", counted(count_of(places), "block"));
    Shape shape{columns.shape[0], columns.shape[1] / count_of(block)};
    shape.insert(shape.end(), block.begin(), block.end());
    shape.insert(shape.end(), places.begin(), places.end());

    // It is [rows, channels, the taps that are left, their places, the axes that are done].
    Value data = builder.reshaped(columns, shape);
    for (size_t axis = 0; axis < rank; ++axis) {
        data = overlapped(builder, data.with_axis_last(2 + rank - axis).with_axis_last(2),
                          strides[axis], dilations[axis]);
        Shape before(data.rank());
        Shape after(data.rank());
        before.back() = -pads[axis];
        after.back() = image[axis] + pads[axis] - data.shape.back();
        data = builder.padded(data, before, after, scalar(0, data.type));
    }
    return {data};
}

} // namespace

Operators overlapping_operators() {
    static constexpr auto list = std::to_array<Operator>({
        {"OverlapAdd", 1, "frame_step", overlap_add},
        {"Col2Im", 3, "dilations pads strides", columns_to_image},
    });
    return list;
}

} // namespace rnnc::graph
