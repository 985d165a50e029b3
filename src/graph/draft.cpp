#include "graph/draft.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <utility>

namespace rnnc::graph {
namespace {

float as_f32(double value) {
    if (std::isfinite(value) && std::abs(value) > FLT_MAX)
        refuse("it makes a weight of ", value, ", too large for f32");
    return static_cast<float>(value);
}

std::vector<float> numbers_of(Value value) {
    value = Builder().dense(value);
    const int64_t count = count_of(value.shape, max_stored_elements);
    const View &view = value.view();
    if (view.block.use_count() == 1 && view.block->count == count)
        return std::move(*view.block).take_numbers();
    return {view.start<float>(), view.start<float>() + count};
}

std::vector<float> common_row(const Value &rows, const std::string &name) {
    std::vector<float> first = numbers_of(rows.picked(0, 0));
    for (int64_t row = 1; rows.view().strides[0] != 0 && row < rows.shape[0]; ++row)
        if (numbers_of(rows.picked(0, row)) != first)
            refuse(name, " is a constant that differs from row to row");
    return first;
}

int add_to(Model &model, const LayerDraft &layer) {
    switch (layer.kind) {
    case LayerKind::recurrent:
        return model.add_recurrent(layer.cell, layer.unit_count, 0, layer.direction);
    case LayerKind::dense: return model.add_dense(layer.unit_count, ActivationKind::identity);
    case LayerKind::activation: return model.add_activation(ActivationKind::identity);
    case LayerKind::scaling: return model.add_scaling(ActivationKind::identity);
    case LayerKind::embedding: return model.add_embedding(layer.input_size, layer.unit_count);
    default: return model.add_normalization(1); // its options follow
    }
}

void fold_in(Model &model, int index, const LayerDraft &layer) {
    const auto set = [&](Role role, std::span<const double> values) {
        std::vector<float> numbers(values.size());
        std::ranges::transform(values, numbers.begin(), as_f32);
        model.take_weights(index, 0, role, Convention::onnx, std::move(numbers));
    };
    const bool is_dense = layer.kind == LayerKind::dense;
    set(is_dense ? Role::input_bias : Role::normalization_bias, layer.shifts);
    if (!is_dense) return set(Role::normalization_weights, layer.scales);
    const std::span<float> matrix = model.weights_in_place(index, 0, Role::input_weights);
    for (int64_t unit = 0; unit < layer.unit_count; ++unit)
        if (layer.scales[unit] != 1)
            for (float &weight : share_of(matrix, unit, layer.unit_count))
                weight = as_f32(weight * layer.scales[unit]);
}

} // namespace

LayerDraft recurrent_draft(const Node &node, const RecurrentSettings &settings,
                           const Values &inputs, bool needs_constants) {
    const auto has = [&](size_t index) { return index < inputs.size() && inputs[index].exists(); };
    if (!has(input_weights_input) || !has(hidden_weights_input)) reject("it lacks its weights");
    const Shape &first = inputs[input_weights_input].shape;
    const int64_t units = settings.unit_count;
    const int64_t rows = settings.gate_count * units;
    const int directions = settings.direction_count();
    LayerDraft layer{LayerKind::recurrent,
                     first.empty() ? 1 : first.back(),
                     units,
                     settings.cell,
                     settings.direction,
                     settings.options};
    // The input holds these roles in turn, for each direction.
    const auto take = [&](size_t index, const Shape &shape, std::initializer_list<Role> roles) {
        if (!has(index)) return;
        const Value &given = inputs[index];
        if ((needs_constants && !given.is_constant()) || !is_floating(given.type))
            refuse("its input ", in_quotes(node.input(index)), " is not a floating-point constant");
        if (given.shape != shape)
            reject("its input ", in_quotes(node.input(index)), " is ", shape_text(given.shape),
                   "; expected ", shape_text(shape));
        const int64_t each = shape[1] / std::ssize(roles);
        for (int direction_index = 0; direction_index < directions; ++direction_index)
            for (int64_t taken = 0; const Role role : roles)
                layer.parts.push_back(
                    {direction_index, role,
                     given.picked(0, direction_index).sliced(0, each * taken++, each)});
    };
    take(input_weights_input, {directions, rows, layer.input_size}, {Role::input_weights});
    take(hidden_weights_input, {directions, rows, units}, {Role::hidden_weights});
    take(bias_input, {directions, 2 * rows}, {Role::input_bias, Role::hidden_bias});
    take(peephole_input, {directions, 3 * units}, {Role::peephole_weights});
    return layer;
}

void add_initial_states(LayerDraft &layer, const Node &node, const RecurrentSettings &settings,
                        const Values &inputs) {
    for (const size_t index : {initial_hidden_input, initial_cell_input}) {
        if (index >= inputs.size() || !inputs[index].exists()) continue;
        const std::string name = concat("its initial state ", in_quotes(node.input(index)));
        const Value state = settings.is_batch_first && inputs[index].rank() == 3
                                ? inputs[index].transposed({1, 0, 2})
                                : inputs[index];
        if (state.rank() != 3 || state.shape[0] != settings.direction_count() ||
            state.shape[2] != layer.unit_count || state.count() == 0 || !is_floating(state.type))
            refuse(name, " does not have ", settings.direction_count(), " x ", layer.unit_count,
                   " numbers for each row");
        for (int direction_index = 0; state.is_constant() && direction_index < state.shape[0];
             ++direction_index) {
            const Value rows = state.picked(0, direction_index);
            if (std::ranges::count(common_row(rows, name), 0.0F) != layer.unit_count)
                layer.parts.push_back(
                    {direction_index,
                     index == initial_hidden_input ? Role::initial_hidden : Role::initial_cell,
                     rows.picked(0, 0)});
        }
    }
}

Model model_of(std::vector<LayerDraft> layers) {
    Model model(layers.front().kind == LayerKind::embedding ? 1 : layers.front().input_size);
    for (LayerDraft &layer : layers) {
        const int index = add_to(model, layer);
        for (const auto &[direction_index, key, value] : layer.options)
            model.set_option(index, direction_index, key, value);
        for (auto &[direction_index, role, weights] : layer.parts)
            model.take_weights(index, direction_index, role, Convention::onnx,
                               numbers_of(std::exchange(weights, {})));
        if (!layer.scales.empty()) fold_in(model, index, layer);
    }
    return model;
}

} // namespace rnnc::graph
