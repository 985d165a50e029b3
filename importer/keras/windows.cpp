// Convolutions, pooling and padding. ONNX has the channels before the positions, and Keras mostly
// behind them; the library sees through the transposes between two such layers.
#include "importer/keras/layer_kinds.hpp"

namespace rnnc::importer::keras {
namespace {

constexpr int64_t max_window = int64_t{1} << 24;

// The digit before the D of its class's name.
size_t dimensions_of(const Call &call) { return call.layer.class_name.end()[-2] - '0'; }

Tensor channels_first_input(const Call &call) {
    const Tensor x = call.float_input(dimensions_of(call) + 2);
    return has_channels_first(call) ? x : call.writer.with_axis_moved(x, -1, 1);
}

Tensor in_own_layout(const Call &call, const Tensor &x) {
    return has_channels_first(call) ? x : call.writer.with_axis_moved(x, 1, -1);
}

struct Window {
    Window(const Call &call, const char *size_key)
        : sizes(integers_in(call.config[size_key], dimensions_of(call), 1, max_window)),
          strides(sizes), dilations(sizes.size(), 1), padding(call.config["padding"].text()) {
        if (const Json given = call.config["strides"])
            strides = integers_in(given, sizes.size(), 1, max_window);
        if (const Json given = call.config["dilation_rate"])
            dilations = integers_in(given, sizes.size(), 1, max_window);
        if (padding != "valid" && padding != "same" && (padding != "causal" || sizes.size() != 1))
            call.config["padding"].refuse("valid, same or causal");
    }

    int64_t reach(size_t axis) const { return (sizes[axis] - 1) * dilations[axis]; }

    // Without strides the padding does not depend on the length, and so the layer can stream.
    std::string attributes() const {
        Shape pads(2 * sizes.size(), 0);
        for (size_t axis = 0; axis < sizes.size() && padding != "valid"; ++axis) {
            pads[axis] = padding == "causal" ? reach(axis) : reach(axis) / 2;
            pads[axis + sizes.size()] = reach(axis) - pads[axis];
        }
        const bool follows_length = padding == "same" && strides != Shape(sizes.size(), 1);
        return concat("kernel_shape=", shape_text(sizes), ",strides=", shape_text(strides),
                      follows_length ? ",auto_pad=SAME_UPPER" : concat(",pads=", shape_text(pads)));
    }

    Shape shape_after(Shape shape) const {
        for (size_t axis = 0; axis < sizes.size(); ++axis) {
            int64_t &size = shape[axis + 2];
            if (size == open_size) continue;
            if (padding == "valid") size -= reach(axis);
            if (size < 1) reject("its window is longer than its input");
            size = divide_up(size, strides[axis]);
        }
        return shape;
    }

    Shape sizes;
    Shape strides;
    Shape dilations;
    std::string_view padding;
};

Tensors convolution(const Call &call) {
    Writer &writer = call.writer;
    const Tensor x = channels_first_input(call);
    const Window window(call, "kernel_size");
    const int64_t filters = call.config["filters"].integer(1, max_window);
    const int64_t groups = call.config["groups"].integer(1, filters, 1);
    Shape kernel_shape = window.sizes;
    kernel_shape.push_back(x.fixed_size(1) / groups);
    kernel_shape.push_back(filters);
    Tensor kernel = call.weight("kernel", kernel_shape);
    // Theano's was a true convolution, where all others correlate.
    for (int64_t axis = 0; axis < x.rank() - 2 && writer.version.is_theanos; ++axis)
        kernel = writer.reversed(kernel, axis);
    kernel = writer.with_axis_moved(writer.with_axis_moved(kernel, -1, 0), -1, 1);

    Names inputs{x.name, kernel.name};
    if (call.has_weight("bias")) inputs.push_back(call.weight("bias", {filters}).name);
    Tensor y{writer.add("Conv", inputs,
                        concat(window.attributes(), ",group=", groups,
                               ",dilations=", shape_text(window.dilations))),
             window.shape_after(x.shape)};
    y.shape[1] = filters;
    return {activated(call, call.config["activation"], in_own_layout(call, y))};
}

Tensors pooling(const Call &call) {
    const Tensor x = channels_first_input(call);
    const Window window(call, "pool_size");
    const char *operator_name =
        call.layer.class_name.starts_with("Max") ? "MaxPool" : "AveragePool";
    return {in_own_layout(call, {call.writer.add(operator_name, {x.name}, window.attributes()),
                                 window.shape_after(x.shape)})};
}

Tensors global_pooling(const Call &call) {
    Writer &writer = call.writer;
    const Tensor x = call.float_input(dimensions_of(call) + 2);
    Shape axes;
    for (int64_t axis = 1; axis < x.rank() - 1; ++axis)
        axes.push_back(has_channels_first(call) ? axis + 1 : axis);
    const bool keeps = call.config["keepdims"].flag();
    if (call.layer.class_name.starts_with("GlobalMax"))
        return {writer.reduce("ReduceMax", x, axes, keeps)};
    if (!x.mask || x.rank() != 3) return {writer.reduce("ReduceMean", x, axes, keeps)};
    const Tensor mask = writer.with_new_axis(*x.mask, has_channels_first(call) ? 1 : 2);
    const Tensor valid = writer.map("Where", {mask, x, writer.scalar(0)});
    return {writer.map("Div", {writer.reduce("ReduceSum", valid, axes, keeps),
                               writer.reduce("ReduceSum", writer.floats(mask), axes, keeps)})};
}

Tensors zero_padding(const Call &call) {
    Tensor x = channels_first_input(call);
    const Json padding = call.config["padding"];
    const std::vector<Json> of_axes = x.rank() == 3 ? std::vector{padding} : listed(padding);
    if (std::ssize(of_axes) != x.rank() - 2) padding.refuse("a pair for each axis");
    Shape pads(2 * x.rank(), 0);
    for (int64_t axis = 2; axis < x.rank(); ++axis) {
        const Shape pair = integers_in(of_axes[axis - 2], 2, 0, max_window);
        pads[axis] = pair[0];
        pads[axis + x.rank()] = pair[1];
        if (x.shape[axis] != open_size) x.shape[axis] += pair[0] + pair[1];
    }
    x.name = call.writer.add("Pad", {x.name, call.writer.integers(pads)});
    return {in_own_layout(call, x)};
}

} // namespace

LayerKinds window_kinds() {
    static constexpr auto kinds = std::to_array<LayerKind>({
        {"Conv1D", convolution, Masks::dropped, kernel_and_bias},
        {"Conv2D", convolution, Masks::dropped, kernel_and_bias},
        {"MaxPooling1D", pooling},
        {"MaxPooling2D", pooling},
        {"AveragePooling1D", pooling},
        {"AveragePooling2D", pooling},
        {"GlobalMaxPooling1D", global_pooling},
        {"GlobalMaxPooling2D", global_pooling},
        {"GlobalAveragePooling1D", global_pooling},
        {"GlobalAveragePooling2D", global_pooling},
        {"ZeroPadding1D", zero_padding},
        {"ZeroPadding2D", zero_padding},
    });
    return kinds;
}

} // namespace rnnc::importer::keras
