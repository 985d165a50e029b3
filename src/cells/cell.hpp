// All that the rest of the library knows about a cell. Each family's file defines its Cells,
// and cell.cpp lists them.
#pragma once

#include "cells/nonlinearity.hpp"

#include <span>

namespace rnnc {

// What the user may choose for each direction of a layer.
struct CellOptions {
    Activation gate{ActivationKind::sigmoid};
    Activation candidate{ActivationKind::tanh};
    Activation output{ActivationKind::tanh};
    float clip = INFINITY;
    bool coupled_gates = false;
    float epsilon = 0; // a normalization layer's
};

struct CellSetup {
    int64_t hidden_size;
    int64_t projection_size; // 0 for none
    bool has_peepholes;
    CellOptions options;
};

// For each of our gates, the block in which another convention keeps it.
using GateOrder = std::array<int, 4>;
inline constexpr GateOrder same_order{0, 1, 2, 3};

struct Cell {
    int32_t constant;
    const char *name;
    int gate_count;
    void (*forward)(Step &, const CellSetup &);
    void (*backward)(Step &, const CellSetup &);

    // Ours is PyTorch's order, and Keras's is oneDNN's.
    GateOrder onednn_order = same_order;
    GateOrder onnx_order = same_order;
    GateOrder onnx_peephole_order = same_order;

    int peephole_count = 0;
    bool has_cell_state = false;
    bool has_output_activation = false;
    bool takes_projection = false;
    bool takes_coupled_gates = false;
    bool takes_attention = false;

    bool has_gates() const { return gate_count > 1; }
};

std::span<const Cell *const> all_cells();

} // namespace rnnc
