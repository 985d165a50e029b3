// The normalizations, as they compute outside of training.
#include "importer/keras/layer_kinds.hpp"

#include <algorithm>

namespace rnnc::importer::keras {
namespace {

Slots scale_and_shift(const Layer &layer) {
    const bool is_scale_alone = layer.config["rms_scaling"].flag();
    Slots slots;
    if (layer.config["scale"].flag(true) || is_scale_alone) slots.push_back({"gamma"});
    if (layer.config["center"].flag(true) && !is_scale_alone) slots.push_back({"beta"});
    return slots;
}

// The layer's input, and the axes that its config names.
struct Normalized {
    explicit Normalized(const Call &given)
        : call(given), writer(given.writer), x(given.float_input()) {
        if (!call.config["axis"] && call.layer.class_name == "Normalization") return;
        for (const int64_t axis :
             integers_in(call.config["axis"], 0, -graph::max_rank, graph::max_rank))
            axes.push_back(x.axis(axis));
        std::ranges::sort(axes);
    }

    // Lays a weight along those axes.
    Tensor along_axes(const Tensor &weight) const {
        Shape shape(x.rank() - (axes.empty() ? x.rank() : axes.front()), 1);
        for (const int64_t axis : axes) shape[axis - axes.front()] = x.fixed_size(axis);
        if (weight.shape == shape || graph::count_of(weight.shape) == 1) return weight;
        if (graph::count_of(weight.shape) != graph::count_of(shape))
            reject("a weight of it is ", shape_text(weight.shape), "; expected ",
                   shape_text(shape));
        return {writer.add("Reshape", {weight.name, writer.integers(shape)}), shape};
    }
    Tensor weight(std::string_view role) const {
        return along_axes(call.weight(role, writer.file.shape_of(slot_of(call.layer, role))));
    }
    Tensor scaled_and_shifted(Tensor y) const {
        if (call.has_weight("gamma")) y = writer.map("Mul", {y, weight("gamma")});
        return call.has_weight("beta") ? writer.map("Add", {y, weight("beta")}) : y;
    }
    Tensor deviation(const Tensor &variance) const {
        const auto epsilon = static_cast<float>(call.config["epsilon"].number());
        return writer.map("Sqrt", {writer.map("Add", {variance, writer.scalar(epsilon)})});
    }
    Tensor mean_square(const Tensor &y, const Shape &over) const {
        return writer.reduce("ReduceMean", writer.map("Mul", {y, y}), over, true);
    }
    Tensor centred(const Tensor &y, const Shape &over) const {
        return writer.map("Sub", {y, writer.reduce("ReduceMean", y, over, true)});
    }

    const Call &call;
    Writer &writer;
    Tensor x;
    Shape axes;
};

Slots batch_norm_slots(const Layer &layer) {
    if (layer.config["renorm"].flag()) refuse("it has renorm=True, which is not read");
    Slots slots = scale_and_shift(layer);
    slots.insert(slots.end(), {{"moving_mean", false}, {"moving_variance", false}});
    return slots;
}

Tensors batch_norm(const Call &call) {
    const Normalized norm(call);
    const Tensor centred = call.writer.map("Sub", {norm.x, norm.weight("moving_mean")});
    return {norm.scaled_and_shifted(
        call.writer.map("Div", {centred, norm.deviation(norm.weight("moving_variance"))}))};
}

// With rms_scaling it still divides by the deviation about the mean.
Tensors layer_norm(const Call &call) {
    const Normalized norm(call);
    const Tensor centred = norm.centred(norm.x, norm.axes);
    const Tensor deviation = norm.deviation(norm.mean_square(centred, norm.axes));
    return {norm.scaled_and_shifted(
        call.writer.map("Div", {call.config["rms_scaling"].flag() ? norm.x : centred, deviation}))};
}

Tensors rms_norm(const Call &call) {
    const Normalized norm(call);
    const Tensor y =
        call.writer.map("Div", {norm.x, norm.deviation(norm.mean_square(norm.x, norm.axes))});
    return {call.writer.map("Mul", {y, norm.weight("scale")})};
}

Tensors unit_norm(const Call &call) {
    const Normalized norm(call);
    Writer &writer = call.writer;
    const Tensor squares = writer.reduce("ReduceSumSquare", norm.x, norm.axes, true);
    return {writer.map(
        "Div",
        {norm.x, writer.map("Sqrt", {writer.map("Max", {squares, writer.scalar(1e-12F)})})})};
}

Tensors group_norm(const Call &call) {
    const Normalized norm(call);
    Writer &writer = call.writer;
    if (norm.axes != Shape{norm.x.rank() - 1} || norm.x.rank() < 2)
        refuse("its axis is not the last");
    if (norm.x.mask && !writer.version.is_keras_3()) refuse("it gets a mask");
    const int64_t width = norm.x.fixed_size(-1);
    const int64_t given = call.config["groups"].integer(-1, width);
    const Tensor grouped =
        writer.reshaped(norm.x, norm.x.rank() - 1, {given > 0 ? given : width, open_size});
    Shape within{-1};
    for (int64_t axis = 1; axis < norm.x.rank() - 1; ++axis) within.push_back(axis);
    const Tensor centred = norm.centred(grouped, within);
    const Tensor y =
        writer.map("Div", {centred, norm.deviation(norm.mean_square(centred, within))});
    return {norm.scaled_and_shifted(writer.reshaped(y, norm.x.rank() - 1, {width}))};
}

// It has its statistics as weights if they were found by adapt(), and else in its config.
Slots adapted_slots(const Layer &layer) {
    if (layer.config["mean"]) return {};
    return {{"mean", false}, {"variance", false}, {"count", false}};
}

Tensors adapted(const Call &call) {
    const Normalized norm(call);
    Writer &writer = call.writer;
    const auto statistic = [&](const char *role) {
        if (call.has_weight(role)) return norm.weight(role);
        const FloatArray given = numbers_in(call.config[role]);
        return norm.along_axes({writer.numbers(given.values, given.shape), given.shape});
    };
    const Tensor deviation =
        writer.map("Max", {writer.map("Sqrt", {statistic("variance")}), writer.scalar(1e-7F)});
    Tensor y = call.config["invert"].flag()
                   ? writer.map("Add", {writer.map("Mul", {norm.x, deviation}), statistic("mean")})
                   : writer.map("Div", {writer.map("Sub", {norm.x, statistic("mean")}), deviation});
    if (writer.version.is_keras_3()) y.mask = norm.x.mask;
    return {y};
}

} // namespace

LayerKinds normalization_kinds() {
    using enum Masks;
    static constexpr auto kinds = std::to_array<LayerKind>({
        {"BatchNormalization", batch_norm, passed, batch_norm_slots},
        {"BatchNormalizationV1", batch_norm, passed, batch_norm_slots},
        {"BatchNormalizationV2", batch_norm, passed, batch_norm_slots},
        {"LayerNormalization", layer_norm, passed, scale_and_shift, {2, 2, 4}},
        {"GroupNormalization", group_norm, passed, scale_and_shift, {2, 11, 0}},
        {"UnitNormalization", unit_norm, passed, nullptr, {2, 9, 0}},
        {"RMSNormalization",
         rms_norm,
         passed,
         [](const Layer &) { return Slots{{"scale"}}; },
         {3, 9, 0}},
        {"Normalization", adapted, own, adapted_slots, {2, 2, 4}},
    });
    return kinds;
}

} // namespace rnnc::importer::keras
