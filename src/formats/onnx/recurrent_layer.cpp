#include "formats/onnx/recurrent_layer.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

Integers shape_of(const Symbolic &tensor) {
    Integers shape;
    for (const Axis &axis : tensor.axes()) shape.push_back(axis.size);
    return shape;
}

// The input holds these roles in turn, for each direction.
void take_weights(Operation &operation, LayerDraft &layer, size_t input, const Integers &shape,
                  std::initializer_list<Role> roles) {
    const Symbolic &tensor = operation.weights(input);
    if (shape_of(tensor) != shape)
        fail(RNN_BAD_FILE, "its input ", in_quotes(operation.node.input(input)), " is ",
             shape_text(shape_of(tensor)), "; expected ", shape_text(shape));
    spend_on(operation.budget, tensor.kind(), tensor.axes());
    int64_t taken = 0;
    for (int direction_index = 0; direction_index < shape.front(); ++direction_index) {
        for (const Role role : roles) {
            const std::span part =
                share_of(tensor.numbers(), taken++, shape.front() * std::ssize(roles));
            layer.parts.push_back({direction_index, role, tensor, part});
        }
    }
}

void take_initial_state(Operation &operation, LayerDraft &layer, int directions, size_t input,
                        Role role) {
    if (!operation.has_input(input)) return;
    const Symbolic &state = operation.input(input);
    const std::string name = concat("its initial state ", in_quotes(operation.node.input(input)));
    const bool batch_first = is_batch_first(operation.node);
    const Axes &axes = state.axes();
    if (state.rank() != 3 || axes[batch_first ? 1 : 0] != Axis{directions} ||
        axes[2] != Axis{layer.unit_count} || state.count() == 0)
        refuse(name, " does not have the axes of ", directions, " x ", layer.unit_count,
               " units for each row");
    if (operation.chain.is_all(state, Origin::Kind::given_state)) return;
    if (state.kind() != Symbolic::Kind::numbers)
        refuse(name, " is computed, but must be a constant or an input of the graph");

    const int64_t rows = axes[batch_first ? 0 : 1].size;
    for (int direction_index = 0; direction_index < directions; ++direction_index) {
        const auto row = [&](int64_t index) {
            return share_of(state.numbers(),
                            batch_first ? index * directions + direction_index
                                        : direction_index * rows + index,
                            rows * directions);
        };
        for (int64_t index = 1; index < rows; ++index)
            if (!std::ranges::equal(row(index), row(0)))
                refuse(
                    name,
                    " is a constant that differs from row to row; make it an input of the graph");
        if (std::ranges::count(row(0), 0.0F) != layer.unit_count)
            layer.parts.push_back({direction_index, role, state, row(0)});
    }
}

} // namespace

bool is_batch_first(const Node &node) {
    const Attribute *layout = node.attribute("layout");
    return layout != nullptr && !layout->integers.empty() && layout->integers.back() == 1;
}

LayerDraft read_recurrent_layer(Operation &operation) {
    const Integers input_shape = shape_of(operation.weights(input_weights_input));
    const Integers hidden_shape = shape_of(operation.weights(hidden_weights_input));
    if (input_shape.size() != 3 || hidden_shape.size() != 3)
        fail(RNN_BAD_FILE, "its weights are ", shape_text(input_shape), " and ",
             shape_text(hidden_shape), "; expected three axes in each");
    const graph::RecurrentSettings settings(operation, hidden_shape[2]);
    const int64_t units = settings.unit_count;
    LayerDraft layer{LayerKind::recurrent, input_shape[2],     units,
                     settings.cell,        settings.direction, settings.options};
    const int directions = settings.direction_count();
    const int64_t rows = units * settings.gate_count;

    take_weights(operation, layer, input_weights_input, {directions, rows, layer.input_size},
                 {Role::input_weights});
    take_weights(operation, layer, hidden_weights_input, {directions, rows, units},
                 {Role::hidden_weights});
    if (operation.has_input(bias_input))
        take_weights(operation, layer, bias_input, {directions, 2 * rows},
                     {Role::input_bias, Role::hidden_bias});
    if (operation.has_input(peephole_input))
        take_weights(operation, layer, peephole_input, {directions, 3 * units},
                     {Role::peephole_weights});
    take_initial_state(operation, layer, directions, initial_hidden_input, Role::initial_hidden);
    take_initial_state(operation, layer, directions, initial_cell_input, Role::initial_cell);
    return layer;
}

} // namespace rnnc::onnx
