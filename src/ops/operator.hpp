// An operator is a kind of layer. Its file says which weights and states a layer of it has, and
// writes that layer as instructions of a program. Running, threads, precisions and gradients then
// follow from the instructions, on every engine.
#pragma once

#include "cells/cell.hpp"

namespace rnnc {

enum class LayerKind : int32_t {
    internal = 0, // the C API cannot make one yet
    recurrent = RNN_RECURRENT_LAYER,
    dense = RNN_DENSE_LAYER,
    activation = RNN_ACTIVATION_LAYER,
    embedding = RNN_EMBEDDING_LAYER,
    normalization = RNN_NORMALIZATION_LAYER,
    scaling = RNN_SCALING_LAYER,
    residual = RNN_RESIDUAL_LAYER,
};

enum class Direction : int32_t {
    forward = RNN_FORWARD,
    reverse = RNN_REVERSE,
    concat = RNN_BIDIRECTIONAL_CONCAT,
    sum = RNN_BIDIRECTIONAL_SUM,
};

struct Layer;
struct LayerWriter;

struct Operator {
    const char *name;
    LayerKind kind = LayerKind::internal;
    // Also refuses sizes that do not fit.
    Declaration (*declare)(const Layer &);
    // Returns the layer's output.
    View (*write)(LayerWriter &);
    // What is left to do with each row of that output, once the steps that a call returns have been
    // picked. May be null.
    View (*finish)(LayerWriter &, View output) = nullptr;

    bool has_activation = false;
    bool is_trained = true;
};

// What a layer is, without its weights' values.
struct Layer {
    const Operator *op;
    int64_t input_size; // what each direction reads
    int64_t unit_count; // H, or the output size of a layer that is not recurrent
    const Cell *cell = nullptr;
    int64_t projection_size = 0;
    Direction direction = Direction::forward;
    bool towers = false;
    int64_t vocabulary_size = 0;
    std::vector<int64_t> attributes{}; // as its operator or its cell numbers them
    // Beside the last layer's result it reads these layers', where -1 is the model's input.
    std::vector<int> more_inputs{};
    Declaration declared{};

    LayerKind kind() const { return op->kind; }
    bool is_recurrent() const { return cell != nullptr; }
    CellSizes cell_sizes() const { return {input_size, unit_count, projection_size, attributes}; }
    int direction_count() const {
        return direction == Direction::concat || direction == Direction::sum ? 2 : 1;
    }
    // P: what each direction writes.
    int64_t direction_size() const { return projection_size != 0 ? projection_size : unit_count; }
    int64_t output_size() const {
        return direction_size() * (direction == Direction::concat ? 2 : 1);
    }

    // Among the declared states, or their count where the layer has no such state.
    int state_index(State state) const;
    // 0 where the layer has no such state.
    int64_t state_size(State state) const;
    // Its count is 0 where the layer has no such role.
    WeightShape weight_shape(Role role) const;
    // Of one direction's matrices, without a table.
    int64_t multiplied_count() const;
    // "lstm", "dense"
    const char *kind_name() const { return is_recurrent() ? cell->name : op->name; }

    bool operator==(const Layer &) const = default;
};

// What an operator has at hand while it writes one layer.
struct LayerWriter {
    // One direction's.
    struct Parameters {
        CellOptions options;
        std::map<Role, int> weights; // those that are set, by their entries in the program
    };

    // With a row for each position that the layer sees.
    View add_value(std::vector<int64_t> parts, bool parts_adjoin = false) {
        return {program.add_value({rows, std::move(parts), parts_adjoin})};
    }
    void emit(Instruction::Work work, When when = When::always) {
        program.forward.push_back({std::move(work), index, rows, when});
    }
    // Emits a step of one stage without state, and returns its output.
    View apply(Equations equations, int64_t width);
    // The call's, which is loaded where it is first needed.
    View attention();

    Program &program;
    const Layer &layer;
    int index;
    Rows rows;
    std::vector<View> inputs;
    std::vector<Parameters> directions;
    bool feeds_towers;
    std::optional<Coding> hidden_coding;
    bool shows_scores = false; // a loss reads them between `write` and `finish`
};

extern const Operator recurrent_operator, dense_operator, activation_operator, embedding_operator,
    normalization_operator, scaling_operator, residual_operator;

} // namespace rnnc
