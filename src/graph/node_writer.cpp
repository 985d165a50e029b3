#include "graph/node_writer.hpp"

#include "graph/lowering.hpp"

namespace rnnc::graph {

Name NodeWriter::add(std::string_view operator_name, const Names &inputs,
                     std::string_view attributes, const Names &outputs) {
    check_size("the number of nodes and constants", names_made, 0, max_entries);
    Node node = node_from_text(operator_name, "", new_name(), attributes);
    node.name = node_name;
    node.opset = most_opset;
    node.inputs = inputs;
    if (!outputs.empty()) node.outputs = outputs;
    return graph.network.nodes.emplace_back(std::move(node)).outputs.front();
}

Name NodeWriter::constant(const Value &value, const Shape &shape) {
    return graph.network.initializers
        .emplace_back(Initializer{new_name(), {value.type, shape, value.view().block}})
        .name;
}

Name NodeWriter::integers(const Shape &values) {
    return constant(integer_constant(values), {std::ssize(values)});
}

Name NodeWriter::numbers(const std::vector<float> &values, const Shape &shape) {
    return constant(float_constant(values), shape);
}

Name NodeWriter::side_by_side(const Names &parts, int64_t axis) {
    return parts.size() == 1 ? parts.front() : add("Concat", parts, concat("axis=", axis));
}

Names NodeWriter::recurrent_weights(const Model &model) {
    const Layer &layer = model.structure().layers.front();
    const int directions = layer.direction_count();
    const int64_t rows = layer.weight_shape(Role::input_weights).all_rows();
    const auto stacked = [&](std::initializer_list<Role> roles, const Shape &shape) {
        std::vector<float> values(count_of(shape));
        for (int part = 0, side = 0; side < directions; ++side)
            for (const Role role : roles)
                model.get_weights(
                    0, side, role, Convention::onnx,
                    share_of(std::span(values), part++, directions * std::ssize(roles)));
        return numbers(values, shape);
    };
    return {stacked({Role::input_weights}, {directions, rows, layer.input_size}),
            stacked({Role::hidden_weights}, {directions, rows, layer.unit_count}),
            stacked({Role::input_bias, Role::hidden_bias}, {directions, 2 * rows})};
}

} // namespace rnnc::graph
