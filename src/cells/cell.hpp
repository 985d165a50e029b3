// All that the rest of the library knows about a cell: the states and weights that it declares, and
// its equations for one step. ops/recurrent.cpp makes a layer of it. Each family's file defines its
// Cells, and cell.cpp lists them.
#pragma once

#include "cells/algebra.hpp"
#include "expr/activation.hpp"
#include "program/step.hpp"

#include <cmath>
#include <span>

namespace rnnc {

// An activation at one place in a cell, with the clip before it. Forward keeps one temporary for
// it, from which backward recalls both its result and its slope.
struct Activated {
    Expr value;
    Expr slope;
};

struct Nonlinearity {
    Expr apply(StepStage &stage, Expr x) const {
        const Expr y = activation(clipped(x));
        stage.write(kept, keeps_result() ? y : x);
        return y;
    }

    Activated recall(StepStage &stage) const {
        const Expr known = stage.read(kept);
        if (keeps_result()) return {known, activation.slope(NAN, known)};
        const Expr y = activation(clipped(known));
        const Expr slope = activation.slope(clipped(known), y);
        return {y, std::isinf(clip) ? slope : if_at_most(magnitude(known), clip, slope, 0)};
    }

    Activation activation;
    float clip;
    Slot kept;

private:
    bool keeps_result() const { return std::isinf(clip) && activation.slope_needs_only_y(); }
    Expr clipped(Expr x) const { return std::isinf(clip) ? x : clamp(x, -clip, clip); }
};

// What the user may choose for each direction of a layer.
struct CellOptions {
    Activation gate{ActivationKind::sigmoid};
    Activation candidate{ActivationKind::tanh};
    Activation output{ActivationKind::tanh};
    float clip = INFINITY;
    bool coupled_gates = false;
    float epsilon = 0; // a normalization layer's
};

struct CellSizes {
    int64_t input_size;
    int64_t hidden_size;
    int64_t projection_size; // 0 for none
    std::vector<int64_t> attributes{};
};

// A layer option on which the sizes of a cell's weights depend.
struct CellAttribute {
    int32_t key;
    int64_t first_value;
};

struct CellSetup : CellSizes {
    bool has(Role role) const { return weights.contains(role); }

    CellOptions options;
    std::map<Role, int> weights; // those that are set
};

// The usual start: a hidden state, and gates that each multiply it and the input.
template <int gate_count>
Declaration declare_gates(const CellSizes &sizes) {
    const auto &[inputs, units, projection, attributes] = sizes;
    const int64_t width = projection != 0 ? projection : units;
    Declaration own;
    own.add_state(State::hidden, width, Role::initial_hidden);
    own.add_matrix(Role::input_weights, gate_count, units, inputs);
    own.add_matrix(Role::hidden_weights, gate_count, units, width);
    for (const Role bias : {Role::input_bias, Role::hidden_bias})
        own.add_vector(bias, gate_count, units);
    return own;
}

inline StepTerm hidden_term(int gate, Slot source = hidden_state) {
    return {source, {Role::hidden_weights, gate}, Role::hidden_bias};
}
inline StepSum gate_sum(int gate) { return {input_term(gate), hidden_term(gate)}; }

// For each of our gates, the block in which another convention keeps it.
using GateOrder = std::array<int, 4>;
inline constexpr GateOrder same_order{0, 1, 2, 3};

#ifdef RNN_WITHOUT_TRAINING
// It keeps nothing of the function that it is given, so that the link drops that.
struct BackwardStep {
    constexpr BackwardStep(void (* /*unused*/)(Step &, const CellSetup &) = nullptr) {}
    constexpr explicit operator bool() const { return true; }
    void operator()(Step & /*step*/, const CellSetup & /*setup*/) const { __builtin_trap(); }
};
#else
using BackwardStep = void (*)(Step &, const CellSetup &);
#endif

struct Cell {
    int32_t constant;
    const char *name;
    Declaration (*declare)(const CellSizes &);
    // A cell has one of these two. Only a Step runs in a chain's own program.
    void (*forward)(Step &, const CellSetup &) = nullptr;
    void (*equations)(Algebra &, const CellSetup &) = nullptr;
    // Without it, the gradient is derived, which takes longer.
    BackwardStep backward{};

    std::vector<CellAttribute> (*attributes)(const CellSizes &) = nullptr;
    // Where its training does not start as an LSTM's does. `random` is between 0 and 1.
    std::optional<double> (*first_weight)(const CellSizes &, Role, int64_t index,
                                          double random) = nullptr;

    // Ours is PyTorch's order, and Keras's is oneDNN's.
    GateOrder onednn_order = same_order;
    GateOrder onnx_order = same_order;
    GateOrder onnx_peephole_order = same_order;

    // The options that it takes.
    bool has_gates = true;
    bool has_output_activation = false;
    bool takes_projection = false;
    bool takes_coupled_gates = false;
    bool takes_attention = false;
    bool takes_clip = true;
    ActivationKind first_output_activation = ActivationKind::tanh;
};

std::span<const Cell *const> all_cells();

} // namespace rnnc
