#include "model/structure.hpp"

#include "base/error.hpp"
#include "model/constants.hpp"

#include <algorithm>

namespace rnnc {

int64_t query_layer(const Layer &layer, int32_t key) {
    switch (key) {
    case RNN_LAYER_KIND: return static_cast<int32_t>(layer.kind());
    case RNN_LAYER_INPUT_SIZE: return layer.input_size;
    case RNN_LAYER_OUTPUT_SIZE: return layer.output_size();
    case RNN_LAYER_DIRECTION_COUNT: return layer.direction_count();
    case RNN_LAYER_CELL: return layer.is_recurrent() ? layer.cell->constant : 0;
    case RNN_LAYER_DIRECTION:
        return layer.is_recurrent() ? static_cast<int32_t>(layer.direction) : 0;
    case RNN_LAYER_HIDDEN_SIZE: return layer.is_recurrent() ? layer.unit_count : 0;
    case RNN_LAYER_PROJECTION_SIZE: return layer.projection_size;
    case RNN_LAYER_HIDDEN_STATE_SIZE: return layer.state_size(State::hidden);
    case RNN_LAYER_CELL_STATE_SIZE: return layer.state_size(State::cell);
    case RNN_LAYER_SPAN: return layer.kind() == LayerKind::residual ? layer.attributes.at(0) : 0;
    default: fail_unknown_key(key, "a layer query, from RNN_LAYER_KIND on");
    }
}

std::string describe(const Layer &layer) {
    const int64_t from = layer.vocabulary_size != 0 ? layer.vocabulary_size : layer.input_size;
    std::string text = concat(layer.kind_name(), " ", from, " -> ", layer.output_size());
    if (layer.direction != Direction::forward) text += concat(", ", name_of(layer.direction));
    if (layer.projection_size != 0) text += concat(", projected from ", layer.unit_count);
    if (layer.towers) text += ", towers";
    return text;
}

const Layer &Structure::layer(int64_t index) const {
    if (index < 0 || index >= std::ssize(layers))
        fail(RNN_INVALID_ARGUMENT, "layer is ", index, ", but the model has ",
             counted(std::ssize(layers), "layer"), ", numbered from 0");
    return layers[index];
}

void Structure::check_direction(int64_t index, int direction_index) const {
    const int count = layer(index).direction_count();
    if (direction_index < 0 || direction_index >= count)
        fail(RNN_INVALID_ARGUMENT, "direction_index is ", direction_index, "; expected ",
             count == 1 ? "0" : "0 or 1", " for ", mention(index));
}

WeightShape Structure::checked_shape(int64_t index, int direction_index, Role role,
                                     int64_t count) const {
    check_direction(index, direction_index);
    const WeightShape shape = layers[index].weight_shape(role);
    if (shape.count() == 0) fail(RNN_INVALID_ARGUMENT, mention(index), " has no ", name_of(role));
    if (count != shape.count())
        fail(RNN_INVALID_ARGUMENT, "count is ", count, "; expected ", shape.count(), " (",
             join(shape.dimensions(), " x "), ") for the ", name_of(role), " of ", mention(index));
    return shape;
}

int64_t Structure::checked_state_size(int64_t index, State state) const {
    const int64_t size = layer(index).state_size(state);
    if (size == 0) fail(RNN_INVALID_ARGUMENT, mention(index), " has no ", name_of(state), " state");
    return size;
}

std::string Structure::mention(int64_t index) const {
    return concat("layer ", index, " (", layer(index).kind_name(), ")");
}

bool Structure::has_recurrent_layer() const {
    return std::ranges::any_of(layers, &Layer::is_recurrent);
}

int64_t Structure::first_head_layer() const {
    int64_t first = 0;
    for (int64_t index = 0; index < std::ssize(layers); ++index) {
        const Layer &each = layers[index];
        const bool reads_earlier =
            std::ranges::any_of(each.more_inputs, [&](int input) { return input + 1 < first; });
        if (each.is_recurrent() || reads_earlier) first = index + 1;
    }
    return first != 0 ? first : std::ssize(layers);
}

bool Structure::uses_attention() const {
    return std::ranges::any_of(layers, [](const Layer &each) {
        return each.is_recurrent() && each.cell->takes_attention;
    });
}

bool Structure::is_forward_only() const {
    return std::ranges::all_of(
        layers, [](const Layer &each) { return each.direction == Direction::forward; });
}

bool Structure::has_dropout_after(int64_t index) const {
    return index + 1 < std::ssize(layers) && layers[index].is_recurrent() &&
           layers[index + 1].is_recurrent();
}

} // namespace rnnc
