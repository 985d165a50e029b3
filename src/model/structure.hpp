// The kinds and sizes of a model's layers, without their weights: all that a plan keeps of a model.
#pragma once

#include "ops/operator.hpp"

namespace rnnc {

int64_t query_layer(const Layer &layer, int32_t key);
// "lstm 40 -> 54, bidirectional_concat"
std::string describe(const Layer &layer);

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
    // Whether the head can start from a final state.
    bool has_final_state() const {
        return has_recurrent_layer() && layers[first_head_layer() - 1].is_recurrent();
    }
    bool uses_attention() const;
    bool is_forward_only() const;
    bool feeds_towers(int64_t index) const {
        return index + 1 < std::ssize(layers) && layers[index + 1].towers;
    }
    // The layers from here on follow the last one that looks at other steps, if there is any, and
    // read nothing from before it. So they need only see the steps that a call returns.
    int64_t first_head_layer() const;
    // As in PyTorch, dropout falls between two recurrent layers.
    bool has_dropout_after(int64_t index) const;
};

} // namespace rnnc
