// The layers that nodes stand for, while their weights are still the graph's constants. A later
// node may change the last one, as an Add gives a MatMul its bias, so they become a Model only at
// the end.
#pragma once

#include "graph/operators.hpp"

namespace rnnc::graph {

struct LayerDraft {
    struct Part {
        int direction_index;
        Role role;
        Value weights; // in ONNX's convention
    };

    int64_t output_size() const { return unit_count * (direction == Direction::concat ? 2 : 1); }

    LayerKind kind;
    int64_t input_size; // or an embedding's vocabulary
    int64_t unit_count;
    int32_t cell = 0;
    Direction direction = Direction::forward;
    std::vector<LayerOption> options{};
    std::vector<Part> parts{};
    // For each unit, before the activation. Both are empty until one is folded in.
    std::vector<double> scales{};
    std::vector<double> shifts{};
};

// Of an RNN, GRU or LSTM node with these inputs.
LayerDraft recurrent_draft(const Node &node, const RecurrentSettings &settings,
                           const Values &inputs, bool needs_constants = true);
// Gives it those of the node's initial states that are constants.
void add_initial_states(LayerDraft &layer, const Node &node, const RecurrentSettings &settings,
                        const Values &inputs);

// Each constant is freed as the model takes it, unless something else holds it.
Model model_of(std::vector<LayerDraft> layers);

} // namespace rnnc::graph
