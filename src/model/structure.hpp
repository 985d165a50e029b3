// The kinds and sizes of a model's layers, without their weights: all that a plan keeps of a model.
#pragma once

#include "cells/cell.hpp"

#include <string>
#include <vector>

namespace rnnc {

enum class LayerKind : int32_t {
    recurrent = RNN_RECURRENT_LAYER,
    dense = RNN_DENSE_LAYER,
    activation = RNN_ACTIVATION_LAYER,
    embedding = RNN_EMBEDDING_LAYER,
    normalization = RNN_NORMALIZATION_LAYER,
};

enum class Direction : int32_t {
    forward = RNN_FORWARD,
    reverse = RNN_REVERSE,
    concat = RNN_BIDIRECTIONAL_CONCAT,
    sum = RNN_BIDIRECTIONAL_SUM,
};

enum class State : int32_t { hidden = RNN_HIDDEN, cell = RNN_CELL };

// A role's tensor as the model keeps it: `blocks` gates, each of `rows` units by `columns` inputs.
struct WeightShape {
    int64_t blocks = 0;
    int64_t rows = 0;
    int64_t columns = 1;
    bool is_matrix = false; // a matrix must be set; a vector has no effect until it is

    int64_t all_rows() const { return blocks * rows; }
    int64_t count() const { return all_rows() * columns; }
    std::vector<int64_t> dimensions() const;
};

struct Layer {
    LayerKind kind;
    int64_t input_size; // what each direction reads
    int64_t unit_count; // H, or the output size of a layer that is not recurrent
    const Cell *cell = nullptr;
    int64_t projection_size = 0;
    Direction direction = Direction::forward;
    bool towers = false;
    int64_t vocabulary_size = 0;

    bool is_recurrent() const { return kind == LayerKind::recurrent; }
    // The others are no element-wise graphs, so each backend has its own code for them.
    bool has_step() const {
        return kind != LayerKind::embedding && kind != LayerKind::normalization;
    }
    int direction_count() const {
        return direction == Direction::concat || direction == Direction::sum ? 2 : 1;
    }
    bool runs_in_reverse(int direction_index) const {
        return direction == Direction::reverse || direction_index == 1;
    }
    // P: what each direction writes.
    int64_t direction_size() const { return projection_size != 0 ? projection_size : unit_count; }
    int64_t output_size() const {
        return direction_size() * (direction == Direction::concat ? 2 : 1);
    }

    // 0 where the layer has no such state.
    int64_t state_size(State state) const;
    // Its count is 0 where the layer has no such role.
    WeightShape weight_shape(Role role) const;

    int64_t query(int32_t key) const;
    // "lstm", "dense"
    const char *kind_name() const;
    // "lstm 40 -> 54, bidirectional_concat"
    std::string describe() const;

    bool operator==(const Layer &) const = default;
};

struct Structure {
    int64_t input_size = 0;
    std::vector<Layer> layers;
    int32_t call_flags = 0;

    // Refuses an index out of range.
    const Layer &layer(int64_t index) const;
    void check_direction(int64_t index, int direction_index) const;
    // Also refuses a role that the layer lacks, and any count but its own.
    WeightShape checked_shape(int64_t index, int direction_index, Role role, int64_t count) const;
    // Also refuses a state that the layer lacks.
    int64_t checked_state_size(int64_t index, State state) const;
    // "layer 1 (lstm)"
    std::string mention(int64_t index) const;

    int64_t output_size() const {
        return layers.empty() ? input_size : layers.back().output_size();
    }
    int64_t vocabulary_size() const { return layers.empty() ? 0 : layers.front().vocabulary_size; }
    bool has_recurrent_layer() const;
    bool uses_attention() const;
    bool is_forward_only() const;
    bool feeds_towers(int64_t index) const {
        return index + 1 < std::ssize(layers) && layers[index + 1].towers;
    }
    // The layers from here on follow the last recurrent one, if there is any. They have no state,
    // so they need only see the steps that a call returns.
    int64_t first_head_layer() const;
    // As in PyTorch, dropout falls between two recurrent layers.
    bool has_dropout_after(int64_t index) const;
};

} // namespace rnnc
