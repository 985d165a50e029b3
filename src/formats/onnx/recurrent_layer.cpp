#include "formats/onnx/recurrent_layer.hpp"

#include <algorithm>

namespace rnnc::onnx {
namespace {

struct NamedActivation {
    std::string_view name;
    ActivationKind kind;
    int parameter_count;
};

constexpr auto activations = std::to_array<NamedActivation>({
    {"Relu", ActivationKind::relu, 0},
    {"Tanh", ActivationKind::tanh, 0},
    {"Sigmoid", ActivationKind::sigmoid, 0},
    {"Softsign", ActivationKind::softsign, 0},
    {"Softplus", ActivationKind::softplus, 0},
    {"LeakyRelu", ActivationKind::leaky_relu, 1},
    {"ThresholdedRelu", ActivationKind::thresholded_relu, 1},
    {"Elu", ActivationKind::elu, 1},
    {"Affine", ActivationKind::affine, 2},
    {"ScaledTanh", ActivationKind::scaled_tanh, 2},
    {"HardSigmoid", ActivationKind::hard_sigmoid, 2},
});

// ONNX Runtime takes the names in any case, and so exporters write them.
const NamedActivation &activation_named(std::string_view name) {
    const auto in_lower_case = [](char letter) {
        return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
    };
    for (const NamedActivation &each : activations)
        if (std::ranges::equal(each.name, name, {}, in_lower_case, in_lower_case)) return each;
    refuse("it has the activation ", in_quotes(name), ", which ONNX does not define");
}

// The specification hands the values out in turn, to the activations that take one. Some writers
// give one to every activation, so a list with values to spare must read the same both ways.
void take_parameters(Operation &operation, int parameter, std::span<const NamedActivation> named,
                     std::span<Activation> chosen) {
    const char *name = parameter == 0 ? "activation_alpha" : "activation_beta";
    const Attribute *given = operation.take(name, Attribute::Type::numbers);
    const std::span<const float> values =
        given != nullptr ? given->numbers : std::span<const float>();
    size_t next = 0;
    bool is_ambiguous = false;
    for (size_t index = 0; index < named.size(); ++index) {
        if (named[index].parameter_count <= parameter) continue;
        if (next == values.size()) {
            if (named[index].kind == ActivationKind::scaled_tanh)
                fail(RNN_BAD_FILE, "its ScaledTanh lacks an ", name, ", which has no default");
            continue;
        }
        is_ambiguous |= index >= values.size() || values[index] != values[next];
        (parameter == 0 ? chosen[index].alpha : chosen[index].beta) = values[next++];
    }
    if (next < values.size() && is_ambiguous)
        refuse("its ", name, " has ", values.size(), " values for the ", next,
               " activations that take one, so it is not clear which are meant");
}

void take_activations(Operation &operation, LayerDraft &layer, int directions) {
    std::vector<int32_t> keys{RNN_LAYER_GATE_ACTIVATION, RNN_LAYER_CANDIDATE_ACTIVATION};
    if (operation.node.is("RNN")) keys.clear();
    if (!operation.node.is("GRU")) keys.push_back(RNN_LAYER_OUTPUT_ACTIVATION);
    const size_t count = keys.size() * directions;
    std::vector<NamedActivation> named;
    if (const Attribute *given = operation.take("activations", Attribute::Type::texts)) {
        // An RNN's default list has two, whatever its direction.
        const bool is_doubled =
            count == 1 && given->texts.size() == 2 && given->texts[0] == given->texts[1];
        if (given->texts.size() != count && !is_doubled)
            fail(RNN_BAD_FILE, "it has ", given->texts.size(), " activations; expected ", count);
        for (size_t index = 0; index < count; ++index)
            named.push_back(activation_named(given->texts[index]));
    }
    std::vector<Activation> chosen;
    chosen.reserve(named.size());
    for (const NamedActivation &each : named) chosen.emplace_back(each.kind);
    for (const int parameter : {0, 1}) take_parameters(operation, parameter, named, chosen);
    for (size_t index = 0; index < chosen.size(); ++index)
        layer.set_activation(static_cast<int>(index / keys.size()), keys[index % keys.size()],
                             chosen[index]);
}

Direction take_direction(Operation &operation) {
    const std::string_view name = operation.take_text("direction", "forward");
    if (name == "forward") return Direction::forward;
    if (name == "reverse") return Direction::reverse;
    if (name == "bidirectional") return Direction::concat;
    fail(RNN_BAD_FILE, "its direction is ", in_quotes(name),
         "; expected forward, reverse or bidirectional");
}

int32_t take_cell(Operation &operation) {
    if (operation.node.is("LSTM")) return RNN_CELL_LSTM;
    if (operation.node.is("RNN")) return RNN_CELL_VANILLA;
    return operation.take_integer("linear_before_reset", 0) != 0 ? RNN_CELL_LBR_GRU : RNN_CELL_GRU;
}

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
    const int64_t units = operation.take_integer("hidden_size", hidden_shape[2]);
    check_size("its hidden_size", units, 1, max_width);
    LayerDraft layer{LayerKind::recurrent, input_shape[2], units, take_cell(operation),
                     take_direction(operation)};
    const int directions = layer.direction == Direction::concat ? 2 : 1;
    const int64_t rows = units * (operation.node.is("LSTM") ? 4 : operation.node.is("GRU") ? 3 : 1);

    operation.take_flag("layout");
    take_activations(operation, layer, directions);
    layer.options.push_back(
        {RNN_ALL_DIRECTIONS, RNN_LAYER_CLIP, operation.take_number("clip", INFINITY)});
    if (operation.node.is("LSTM") && operation.take_flag("input_forget"))
        layer.options.push_back({RNN_ALL_DIRECTIONS, RNN_LAYER_COUPLED_GATES, 1});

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
