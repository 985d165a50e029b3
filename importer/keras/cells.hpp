// A recurrent layer's cell, and the one node that runs it over a batch of sequences.
#pragma once

#include "importer/keras/layer_kinds.hpp"

namespace rnnc::importer::keras {

// Of LSTM, GRU and SimpleRNN, their cells, and the CuDNN ones.
Slots cell_slots(const Layer &layer);

struct Cell {
    Cell(const Layer &layer, const Version &version);

    size_t state_count() const { return constant == RNN_CELL_LSTM ? 2 : 1; }
    // Whether one node can run both.
    bool is_like(const Cell &other) const {
        return constant == other.constant && units == other.units &&
               activations == other.activations;
    }

    const Layer *layer;
    int32_t constant;
    int64_t units;
    std::vector<CellActivation> activations; // in ONNX's order
};

struct NodeResults {
    Tensor sequence; // [batch, steps, directions * units], in the order of the input's steps
    Tensors states;  // [batch, directions * units]
};

// With two cells the second runs in reverse. `initial` is empty, or as the resulting states.
// `lengths` may be empty.
NodeResults write_node(Writer &writer, std::span<const Cell> cells, bool is_reverse,
                       const Tensor &x, const Tensors &initial, const Name &lengths = "");

} // namespace rnnc::importer::keras
