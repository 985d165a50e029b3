// What Keras 3 lists among a Functional model's layers though it is none: arithmetic on its
// tensors, and the steps by which it computes their masks.
#include "importer/keras/layer_kinds.hpp"

namespace rnnc::importer::keras {
namespace {

Tensors operands(const Call &call, DataType type) {
    if (call.inputs.size() != 2)
        reject("it has ", counted(std::ssize(call.inputs), "operand"), "; expected 2");
    return {call.writer.as(type, call.inputs[0]), call.writer.as(type, call.inputs[1])};
}

Tensors arithmetic(const Call &call) {
    const std::string_view name = call.layer.class_name;
    return {call.writer.map(name.ends_with("Divide") ? "Div" : name.substr(0, 3),
                            operands(call, DataType::f32))};
}

Tensors logic(const Call &call) {
    return {call.writer.map(call.layer.class_name == "LogicalOr" ? "Or" : "And",
                            operands(call, DataType::boolean))};
}

Tensors not_equal(const Call &call) {
    return {call.writer.map("Not", {call.writer.map("Equal", operands(call, DataType::f32))})};
}

Tensors reduction(const Call &call) {
    const std::string_view name = call.layer.class_name;
    const Shape axes = integers_in(call.config["axis"], 0, -graph::max_rank, graph::max_rank);
    const bool keeps = call.config["keepdims"].flag();
    if (name == "Any" || name == "All")
        return {call.writer.any_or_all(name == "Any", call.input(), axes, keeps)};
    return {call.writer.reduce(concat("Reduce", name), call.float_input(), axes, keeps)};
}

int64_t axis_of(const Call &call) {
    return call.config["axis"].integer(-graph::max_rank, graph::max_rank);
}

Tensors expand_dims(const Call &call) {
    return {call.writer.with_new_axis(call.input(), axis_of(call))};
}

Tensors join_operands(const Call &call) {
    if (call.inputs.empty()) reject("it has no operands");
    Tensors parts;
    for (const Tensor &each : call.inputs) parts.push_back(call.writer.floats(each));
    return {call.writer.joined(parts, axis_of(call))};
}

Tensors broadcast_to(const Call &call) {
    Tensor x = call.float_input();
    const std::vector<Json> sizes = listed(call.config["shape"]);
    if (std::ssize(sizes) != x.rank()) refuse("it adds axes");
    Shape asked;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
        asked.push_back(axis == 0 ? 1 : sizes[axis].integer(1, graph::max_tensor_elements, 1));
        if (asked.back() != 1) x.shape[axis] = asked.back();
    }
    x.name = call.writer.add("Expand", {x.name, call.writer.integers(asked)});
    return {x};
}

Tensors filled_like(const Call &call) {
    Writer &writer = call.writer;
    return {writer.spread_like(writer.scalar(call.layer.class_name == "OnesLike" ? 1 : 0),
                               call.input())};
}

Tensors converted(const Call &call) {
    if (call.config["dtype"].is(Json::Kind::text)) refuse("it changes a tensor's type");
    return {call.input()};
}

} // namespace

// Bools that are joined or spread become numbers, and turn back where they are used.
LayerKinds operation_kinds() {
    constexpr auto kind = [](std::string_view name, Tensors (*write)(const Call &)) {
        return LayerKind{name, write, Masks::dropped, nullptr, {3, 0, 0}};
    };
    static constexpr std::array kinds{kind("Add", arithmetic),
                                      kind("Subtract", arithmetic),
                                      kind("Multiply", arithmetic),
                                      kind("Divide", arithmetic),
                                      kind("TrueDivide", arithmetic),
                                      kind("Maximum", arithmetic),
                                      kind("Minimum", arithmetic),
                                      kind("LogicalOr", logic),
                                      kind("LogicalAnd", logic),
                                      kind("NotEqual", not_equal),
                                      kind("Any", reduction),
                                      kind("All", reduction),
                                      kind("Sum", reduction),
                                      kind("Mean", reduction),
                                      kind("ExpandDims", expand_dims),
                                      kind("Concatenate", join_operands),
                                      kind("BroadcastTo", broadcast_to),
                                      kind("OnesLike", filled_like),
                                      kind("ZerosLike", filled_like),
                                      kind("ConvertToTensor", converted)};
    return kinds;
}

} // namespace rnnc::importer::keras
