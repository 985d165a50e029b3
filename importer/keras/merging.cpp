// The layers that combine tensors. In Keras 2 a step of the result is valid where those of all
// the inputs are. From 3.4 on it is valid where any is, and some layers pass over the others.
#include "importer/keras/layer_kinds.hpp"

#include <algorithm>

namespace rnnc::importer::keras {
namespace {

bool takes_any_valid_step(const Call &call) { return call.writer.version.is_from({3, 4, 0}); }

Tensors float_inputs(const Call &call) {
    if (call.inputs.empty()) reject("it has no inputs");
    Tensors inputs;
    for (const Tensor &each : call.inputs) inputs.push_back(call.writer.floats(each));
    return inputs;
}

std::shared_ptr<const Tensor> merged_mask(const Call &call) {
    if (!passes_masks_of_lists(call.writer.version)) return nullptr;
    const bool takes_any = takes_any_valid_step(call);
    std::shared_ptr<const Tensor> merged;
    for (const Tensor &each : call.inputs) {
        if (!each.mask && takes_any) return nullptr;
        if (!each.mask) continue;
        merged = !merged ? each.mask
                         : std::make_shared<Tensor>(
                               call.writer.map(takes_any ? "Or" : "And", {*merged, *each.mask}));
    }
    return merged;
}

// Where the mask is false, `otherwise` takes the place of x.
Tensor where_valid(Writer &writer, const std::shared_ptr<const Tensor> &mask, const Tensor &x,
                   const Tensor &otherwise) {
    return mask ? writer.map("Where", {writer.with_new_axis(*mask, -1), x, otherwise}) : x;
}

Tensors merge(const Call &call) {
    Writer &writer = call.writer;
    const std::string_view name = call.layer.class_name;
    const std::string_view operator_name = name == "Average" ? "Add" : name.substr(0, 3);
    Tensors inputs = float_inputs(call);
    const int64_t rank = std::ranges::max(inputs, {}, &Tensor::rank).rank();
    for (Tensor &each : inputs)
        while (each.rank() < rank) {
            each = writer.with_new_axis(each, 1);
            if (takes_any_valid_step(call) && each.mask)
                refuse("it broadcasts a tensor that has a mask");
        }
    const bool multiplies_valid = takes_any_valid_step(call) && name == "Multiply";
    const bool compares_valid = takes_any_valid_step(call) && name.ends_with("imum");
    if (compares_valid && inputs.size() > 2 &&
        std::ranges::any_of(inputs, [](const Tensor &x) { return x.mask != nullptr; }))
        refuse("it compares more than two tensors, with masks");

    Tensor result;
    for (Tensor each : inputs) {
        if (multiplies_valid) each = where_valid(writer, each.mask, each, writer.scalar(1));
        if (compares_valid && result) {
            each = where_valid(writer, each.mask, each, result);
            result = where_valid(writer, result.mask, result, each);
        }
        result = result ? writer.map(operator_name, {result, each}) : each;
    }
    if (name == "Average")
        result = writer.map("Div", {result, writer.scalar(static_cast<float>(inputs.size()))});
    const std::shared_ptr<const Tensor> mask = merged_mask(call);
    if (multiplies_valid) result = where_valid(writer, mask, result, writer.scalar(0));
    result.mask = mask;
    return {result};
}

Tensors concatenate(const Call &call) {
    Writer &writer = call.writer;
    const Tensors inputs = float_inputs(call);
    const int64_t axis = call.config["axis"].integer(-graph::max_rank, graph::max_rank);
    Tensor result = writer.joined(inputs, axis);
    if (!passes_masks_of_lists(writer.version) ||
        std::ranges::none_of(inputs, [](const Tensor &x) { return x.mask != nullptr; }))
        return {result};
    // Each mask is spread over its tensor's elements, and they are joined likewise.
    Tensors masks;
    for (const Tensor &x : inputs) {
        Tensor mask = x.mask ? writer.floats(*x.mask) : writer.scalar(1);
        if (x.mask && mask.rank() < x.rank()) mask = writer.with_new_axis(mask, -1);
        masks.push_back(writer.spread_like(mask, x));
    }
    result.mask = std::make_shared<Tensor>(
        writer.any_or_all(takes_any_valid_step(call), writer.joined(masks, axis), {-1}));
    return {result};
}

// The result has the rows, the first tensor's other axes, and then the second's.
Tensors dot(const Call &call) {
    Writer &writer = call.writer;
    Tensors inputs = float_inputs(call);
    if (inputs.size() != 2) reject("it has ", counted(std::ssize(inputs), "input"), "; expected 2");
    const Shape axes = integers_in(call.config["axes"], 2, -graph::max_rank, graph::max_rank);
    std::array<std::string, 2> letters;
    std::string result_letters = "a";
    Shape shape;
    char next_letter = 'b';
    for (size_t side = 0; side < 2; ++side) {
        Tensor &x = inputs[side];
        if (x.rank() > 3 && !writer.version.is_from({2, 2, 5}))
            refuse("it has an input of more than three axes, for which old versions differ");
        const int64_t summed = x.axis(axes[side]);
        if (summed == 0) reject("it sums over the rows");
        if (call.config["normalize"].flag()) {
            const Tensor squares = writer.reduce("ReduceSumSquare", x, {summed}, true);
            x = writer.map(
                "Div",
                {x, writer.map("Sqrt", {writer.map("Max", {squares, writer.scalar(1e-12F)})})});
        }
        if (side == 0) shape.push_back(x.shape[0]);
        letters.at(side) = "a";
        for (int64_t axis = 1; axis < x.rank(); ++axis) {
            letters.at(side) += axis == summed ? 'z' : next_letter;
            if (axis == summed) continue;
            result_letters += next_letter++;
            shape.push_back(x.shape[axis]);
        }
    }
    check_size("the rank of its result", std::ssize(shape), 0, graph::max_rank);
    const Tensor result{
        writer.add("Einsum", {inputs[0].name, inputs[1].name},
                   concat("equation=[", letters[0], ",", letters[1], "->", result_letters, "]")),
        shape};
    return {result.rank() == 1 ? writer.with_new_axis(result, 1) : result};
}

} // namespace

LayerKinds merging_kinds() {
    using enum Masks;
    static constexpr auto kinds = std::to_array<LayerKind>({
        {"Add", merge, own},
        {"Subtract", merge, own},
        {"Multiply", merge, own},
        {"Average", merge, own},
        {"Maximum", merge, own},
        {"Minimum", merge, own},
        {"Concatenate", concatenate, own},
        {"Dot", dot},
    });
    return kinds;
}

} // namespace rnnc::importer::keras
