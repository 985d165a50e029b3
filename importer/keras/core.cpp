// Dense layers, embeddings, masks, and the layers that only change a shape or do nothing.
#include "importer/keras/layer_kinds.hpp"

namespace rnnc::importer::keras {
namespace {

Tensors unchanged(const Call &call) { return {call.input()}; }

Tensors dense(const Call &call) {
    Writer &writer = call.writer;
    Tensor x = call.float_input();
    const int64_t units = call.config["units"].integer(1, graph::max_tensor_elements);
    const Tensor kernel = call.weight("kernel", {x.shape[x.axis(-1)], units});
    x.name = writer.add("MatMul", {x.name, kernel.name});
    x.shape.back() = units;
    if (call.has_weight("bias")) x = writer.map("Add", {x, call.weight("bias", {units})});
    return {activated(call, call.config["activation"], x)};
}

Tensor differs(Writer &writer, const Tensor &x, float value) {
    return writer.map("Not", {writer.map("Equal", {writer.floats(x), writer.scalar(value)})});
}

Tensors embedding(const Call &call) {
    Writer &writer = call.writer;
    const Tensor &ids = call.input();
    const Tensor table =
        call.weight("embeddings",
                    {open_size, call.config["output_dim"].integer(1, graph::max_tensor_elements)});
    const Tensor indices = is_wide_integer(ids.type) ? ids : writer.as(DataType::s32, ids);
    check_size("the rank of its input", ids.rank(), 1, graph::max_rank - 1);
    Tensor vectors{writer.add("Gather", {table.name, indices.name}), ids.shape};
    vectors.shape.push_back(table.shape.back());
    if (call.config["mask_zero"].flag())
        vectors.mask = std::make_shared<Tensor>(differs(writer, ids, 0));
    return {vectors};
}

Tensors masking(const Call &call) {
    Writer &writer = call.writer;
    const Tensor x = call.float_input();
    const float value = numbers_in(call.config["mask_value"]).values.front();
    const Tensor mask = writer.any_or_all(true, differs(writer, x, value), {-1});
    Tensor y = writer.map("Where", {writer.with_new_axis(mask, -1), x, writer.scalar(0)});
    y.mask = std::make_shared<Tensor>(mask);
    return {y};
}

Tensors flatten(const Call &call) {
    Tensor x = call.input();
    if (has_channels_first(call) && x.rank() > 2) x = call.writer.with_axis_moved(x, 1, -1);
    return {call.writer.reshaped(x, 1, {open_size})};
}

Tensors reshape(const Call &call) {
    const Shape sizes =
        integers_in(call.config["target_shape"], 0, open_size, graph::max_tensor_elements);
    if (std::ranges::count(sizes, 0) != 0 || std::ranges::count(sizes, open_size) > 1)
        reject("its target_shape is ", shape_text(sizes));
    return {call.writer.reshaped(call.input(), 1, sizes)};
}

Tensors permute(const Call &call) {
    Shape order = integers_in(call.config["dims"], 0, 1, graph::max_rank);
    order.insert(order.begin(), 0);
    return {call.writer.transposed(call.input(), order)};
}

Tensors repeat_vector(const Call &call) {
    Writer &writer = call.writer;
    const int64_t count = call.config["n"].integer(1, graph::max_tensor_elements);
    Tensor x = writer.with_new_axis(call.float_input(2), 1);
    x.name = writer.add("Expand", {x.name, writer.integers({1, count, 1})});
    x.shape[1] = count;
    return {x};
}

Tensors rescaling(const Call &call) {
    Writer &writer = call.writer;
    const auto constant = [&](const char *key) {
        const FloatArray array = numbers_in(call.config[key]);
        return Tensor{writer.numbers(array.values, array.shape), array.shape};
    };
    return {writer.map(
        "Add", {writer.map("Mul", {call.float_input(), constant("scale")}), constant("offset")})};
}

Tensor with_steps_as_rows(Writer &writer, const Tensor &x) {
    x.axis(1);
    Shape shape(x.shape.begin() + 1, x.shape.end());
    shape.front() = open_size;
    const Name sizes =
        writer.side_by_side({writer.integers({-1}), writer.add("Shape", {x.name}, "start=2")}, 0);
    return {writer.add("Reshape", {x.name, sizes}), shape, x.type};
}

Tensor with_steps_of(Writer &writer, const Tensor &model, const Tensor &x) {
    x.axis(0);
    check_size("the rank of a tensor", x.rank() + 1, 0, graph::max_rank);
    Shape shape = x.shape;
    shape.front() = model.shape[1];
    shape.insert(shape.begin(), model.shape[0]);
    const Name sizes = writer.side_by_side(
        {writer.add("Shape", {model.name}, "end=2"), writer.add("Shape", {x.name}, "start=1")}, 0);
    return {writer.add("Reshape", {x.name, sizes}), shape, x.type};
}

Tensors time_distributed(const Call &call) {
    Writer &writer = call.writer;
    const Layer &inner = call.layer.parts.front();
    const Tensor &x = call.input();
    const auto masked = [&](Tensor y, const std::shared_ptr<const Tensor> &mask) {
        y.mask = passes_masks_through_time(writer.version) ? mask : nullptr;
        return Tensors{y};
    };
    // It works along the last axis anyway, and so can stay a layer of a chain.
    if (inner.class_name == "Dense") return masked(apply(call.of(inner, {x})).front(), x.mask);

    Tensor rows = with_steps_as_rows(writer, x);
    if (x.mask && x.mask->rank() > 2)
        rows.mask = std::make_shared<Tensor>(with_steps_as_rows(writer, *x.mask));
    const Tensors results = apply(call.of(inner, {rows}));
    if (results.size() != 1) refuse("its layer has ", counted(std::ssize(results), "output"));
    const Tensor y = with_steps_of(writer, x, results.front());
    if (writer.version.is_keras_3()) return masked(y, x.mask);
    if (const auto &mask = results.front().mask)
        return masked(y, std::make_shared<Tensor>(with_steps_of(writer, x, *mask)));
    if (!x.mask) return {y};
    Shape inner_axes;
    for (int64_t axis = 2; axis < x.mask->rank(); ++axis) inner_axes.push_back(axis);
    return masked(y, std::make_shared<Tensor>(writer.any_or_all(true, *x.mask, inner_axes)));
}

} // namespace

LayerKinds core_kinds() {
    using enum Masks;
    static constexpr auto kinds = std::to_array<LayerKind>({
        {"Dense", dense, passed, kernel_and_bias},
        {"Embedding", embedding, own, [](const Layer &) { return Slots{{"embeddings"}}; }},
        {"Masking", masking, own},
        {"TimeDistributed", time_distributed, own},
        {"Flatten", flatten},
        {"Reshape", reshape},
        {"Permute", permute},
        {"RepeatVector", repeat_vector},
        {"Rescaling", rescaling, passed, nullptr, {2, 3, 0}},
        {"Identity", unchanged, passed, nullptr, {2, 12, 0}},
        // These act only in training.
        {"Dropout", unchanged, passed},
        {"SpatialDropout1D", unchanged, passed},
        {"SpatialDropout2D", unchanged, passed},
        {"SpatialDropout3D", unchanged, passed},
        {"AlphaDropout", unchanged, passed},
        {"GaussianDropout", unchanged, passed},
        {"GaussianNoise", unchanged, passed},
        {"ActivityRegularization", unchanged, passed},
    });
    return kinds;
}

} // namespace rnnc::importer::keras
