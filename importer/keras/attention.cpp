// Luong's and Bahdanau's attention, and that with several heads.
#include "importer/keras/layer_kinds.hpp"

#include <cmath>

namespace rnnc::importer::keras {
namespace {

// Of [..., rows, depth] and [..., depth, columns].
Tensor product(Writer &writer, const Tensor &left, const Tensor &right) {
    Tensor result{writer.add("MatMul", {left.name, right.name}), left.shape};
    result.shape.back() = right.shape.back();
    return result;
}

// Each query's shares of the keys. `valid` may be None.
Tensor shares_from(const Call &call, Tensor scores, Tensor valid) {
    Writer &writer = call.writer;
    if (call.config["causal"].flag() || call.options["use_causal_mask"].flag()) {
        const Name sizes = writer.add("Shape", {scores.name}, "start=-2");
        const Name ones = writer.add("Expand", {writer.scalar(1).name, sizes});
        const Tensor earlier =
            writer.bools({writer.add("Trilu", {ones}, "upper=0"), {open_size, open_size}});
        valid = valid ? writer.map("And", {valid, earlier}) : earlier;
    }
    if (!valid) return writer.map("Softmax", {scores});
    scores = writer.map("Softmax", {writer.map("Where", {valid, scores, writer.scalar(-1e9F)})});
    // Before, a query without a valid key took the mean of all.
    return writer.version.is_from({3, 16, 0})
               ? writer.map("Where", {valid, scores, writer.scalar(0)})
               : scores;
}

Tensors with_shares(const Call &call, const Tensor &result, const Tensor &shares) {
    return call.options["return_attention_scores"].flag() ? Tensors{result, shares}
                                                          : Tensors{result};
}

// Many models have a class of their own by this name, which has other settings.
Slots attention_slots(const Layer &layer) {
    if (!layer.config["use_scale"])
        refuse("it is of a custom class of that name, whose code the file lacks; export the model "
               "to ONNX, as docs/bring-your-model.md shows");
    Slots slots;
    if (layer.config["use_scale"].flag()) slots.push_back({"scale"});
    if (layer.config["score_mode"].text("") == "concat") slots.push_back({"concat_score_weight"});
    return slots;
}

Tensor scores_of(const Call &call, const Tensor &query, const Tensor &key) {
    Writer &writer = call.writer;
    const auto times = [&](const Tensor &x, const char *role, const Shape &shape) {
        return call.has_weight(role) ? writer.map("Mul", {x, call.weight(role, shape)}) : x;
    };
    const bool is_additive = call.layer.class_name == "AdditiveAttention";
    if (!is_additive && !call.has_weight("concat_score_weight"))
        return times(product(writer, query, writer.with_axis_moved(key, -1, -2)), "scale", {});
    const Tensor sums =
        writer.map("Add", {writer.with_new_axis(query, -2), writer.with_new_axis(key, -3)});
    if (is_additive)
        return writer.reduce("ReduceSum",
                             times(writer.map("Tanh", {sums}), "scale", {sums.shape.back()}), {-1},
                             false);
    const Tensor squashed = writer.map("Tanh", {times(sums, "scale", {})});
    return times(writer.reduce("ReduceSum", squashed, {-1}, false), "concat_score_weight", {});
}

Tensors attention(const Call &call) {
    Writer &writer = call.writer;
    if (call.inputs.size() != 2 && call.inputs.size() != 3)
        reject("it has ", counted(std::ssize(call.inputs), "input"), "; expected 2 or 3");
    const Tensor query = writer.floats(call.inputs[0]);
    const Tensor value = writer.floats(call.inputs[1]);
    const Tensor key = writer.floats(call.inputs.back());
    for (const Tensor *each : {&query, &value, &key}) each->axis(-2);
    if (key.rank() != query.rank() || value.rank() != query.rank())
        refuse("its inputs differ in rank");
    const Tensor shares =
        shares_from(call, scores_of(call, query, key),
                    value.mask ? writer.with_new_axis(*value.mask, -2) : Tensor());
    Tensor result = product(writer, shares, value);
    if (query.mask)
        result =
            writer.map("Where", {writer.with_new_axis(*query.mask, -1), result, writer.scalar(0)});
    if (passes_masks_of_lists(writer.version)) result.mask = query.mask;
    return with_shares(call, result, shares);
}

Slots multi_head_slots(const Layer &layer) {
    if (layer.config["use_gate"].flag() || layer.config["sliding_window"])
        refuse("it has a gate or a sliding window, which are not read");
    if (const Json axes = layer.config["attention_axes"];
        axes && integers_in(axes, 0, -graph::max_rank, graph::max_rank) != Shape{1})
        refuse("its attention_axes are not the steps alone");
    Slots slots;
    for (const char *folder : {"query_dense/", "key_dense/", "value_dense/", "output_dense/"})
        for (const Slot &slot : kernel_and_bias(layer)) slots.push_back({slot.role, true, folder});
    return slots;
}

Tensors multi_head(const Call &call) {
    Writer &writer = call.writer;
    const Tensor query = call.argument(0, "query");
    const Tensor value = call.argument(1, "value");
    const Tensor key = call.argument(2, "key") ? call.argument(2, "key") : value;
    // The versions differ in what a query without a valid key gives.
    if (query.mask || value.mask || key.mask ||
        std::ranges::any_of(call.by_name,
                            [](const auto &named) { return named.first.ends_with("mask"); }))
        refuse("it gets a mask other than the causal one");
    const int64_t heads = call.config["num_heads"].integer(1, max_width);
    const int64_t depth = call.config["key_dim"].integer(1, max_width);
    const int64_t value_depth = call.config["value_dim"].integer(1, max_width, depth);

    // The weights are seen as matrices, so that they are packed once.
    const auto dense = [&](const Tensor &x, const char *folder, const Shape &kernel_shape,
                           int64_t inner_axes) {
        const Tensor kernel = call.weight("kernel", kernel_shape, folder);
        const int64_t width = graph::count_of(std::span(kernel.shape).subspan(inner_axes));
        const Name matrix = writer.add("Flatten", {kernel.name}, concat("axis=", inner_axes));
        Tensor y = product(writer, x, {matrix, {open_size, width}});
        if (!call.has_weight("bias")) return y;
        const Tensor bias = call.weight(
            "bias", Shape(kernel.shape.begin() + inner_axes, kernel.shape.end()), folder);
        return writer.map(
            "Add", {y, {writer.add("Reshape", {bias.name, writer.integers({width})}), {width}}});
    };
    const auto by_heads = [&](const Tensor &x, const char *folder, int64_t size) {
        if (x.rank() != 3) refuse("it has an input that is not [batch, steps, width]");
        const Tensor y = dense(writer.floats(x), folder, {x.shape.back(), heads, size}, 1);
        return writer.with_axis_moved(writer.reshaped(y, 2, {heads, size}), 2, 1);
    };
    const Tensor queries =
        writer.map("Mul", {by_heads(query, "query_dense/", depth),
                           writer.scalar(1 / std::sqrt(static_cast<float>(depth)))});
    const Tensor keys = writer.with_axis_moved(by_heads(key, "key_dense/", depth), -1, -2);
    const Tensor shares = shares_from(call, product(writer, queries, keys), {});
    const Tensor mixed = writer.with_axis_moved(
        product(writer, shares, by_heads(value, "value_dense/", value_depth)), 1, 2);
    return with_shares(call,
                       dense(writer.reshaped(mixed, 2, {open_size}), "output_dense/",
                             {heads, value_depth, open_size}, 2),
                       shares);
}

} // namespace

LayerKinds attention_kinds() {
    static constexpr auto kinds = std::to_array<LayerKind>({
        {"Attention", attention, Masks::own, attention_slots},
        {"AdditiveAttention", attention, Masks::own, attention_slots},
        {"MultiHeadAttention", multi_head, Masks::own, multi_head_slots, {2, 4, 0}},
    });
    return kinds;
}

} // namespace rnnc::importer::keras
