#include "model/structure.hpp"

#include "base/error.hpp"
#include "model/constants.hpp"

#include <algorithm>
#include <functional>

namespace rnnc {
namespace {

WeightShape matrix(int64_t blocks, int64_t rows, int64_t columns) {
    return {blocks, rows, columns, true};
}

} // namespace

std::vector<int64_t> WeightShape::dimensions() const {
    if (is_matrix) return {blocks * rows, columns};
    return {count()};
}

int64_t Layer::state_size(State state) const {
    if (!is_recurrent()) return 0;
    if (state == State::hidden) return direction_size();
    return cell->has_cell_state ? unit_count : 0;
}

WeightShape Layer::weight_shape(Role role) const {
    const int64_t recurrent_gates = is_recurrent() ? cell->gate_count : 0;
    const int64_t input_gates = kind == LayerKind::dense ? 1 : recurrent_gates;
    switch (role) {
    case Role::input_weights: return matrix(input_gates, unit_count, input_size);
    case Role::hidden_weights: return matrix(recurrent_gates, unit_count, direction_size());
    case Role::input_bias: return {input_gates, unit_count};
    case Role::hidden_bias: return {recurrent_gates, unit_count};
    case Role::peephole_weights: return {is_recurrent() ? cell->peephole_count : 0, unit_count};
    case Role::projection_weights: return matrix(1, projection_size, unit_count);
    case Role::embedding_weights: return matrix(1, vocabulary_size, unit_count);
    case Role::initial_hidden: return {1, state_size(State::hidden)};
    case Role::initial_cell: return {1, state_size(State::cell)};
    case Role::normalization_weights:
    case Role::normalization_bias: return {kind == LayerKind::normalization ? 1 : 0, unit_count};
    }
    return {};
}

int64_t Layer::query(int32_t key) const {
    switch (key) {
    case RNN_LAYER_KIND: return static_cast<int32_t>(kind);
    case RNN_LAYER_INPUT_SIZE: return input_size;
    case RNN_LAYER_OUTPUT_SIZE: return output_size();
    case RNN_LAYER_DIRECTION_COUNT: return direction_count();
    case RNN_LAYER_CELL: return is_recurrent() ? cell->constant : 0;
    case RNN_LAYER_DIRECTION: return is_recurrent() ? static_cast<int32_t>(direction) : 0;
    case RNN_LAYER_HIDDEN_SIZE: return is_recurrent() ? unit_count : 0;
    case RNN_LAYER_PROJECTION_SIZE: return projection_size;
    case RNN_LAYER_HIDDEN_STATE_SIZE: return state_size(State::hidden);
    case RNN_LAYER_CELL_STATE_SIZE: return state_size(State::cell);
    default: fail_unknown_key(key, "a layer query, from RNN_LAYER_KIND on");
    }
}

const char *Layer::kind_name() const { return is_recurrent() ? cell->name : name_of(kind); }

std::string Layer::describe() const {
    const int64_t from = kind == LayerKind::embedding ? vocabulary_size : input_size;
    std::string text = concat(kind_name(), " ", from, " -> ", output_size());
    if (direction != Direction::forward) text += concat(", ", name_of(direction));
    if (projection_size != 0) text += concat(", projected from ", unit_count);
    if (towers) text += ", towers";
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
    const auto last =
        std::find_if(layers.rbegin(), layers.rend(), std::mem_fn(&Layer::is_recurrent));
    return last != layers.rend() ? layers.rend() - last : std::ssize(layers);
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
