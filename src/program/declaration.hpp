// The weights and the states that a layer has. Its cell or operator declares them once, and the
// model's checks, the file formats, the optimizers and the engines all follow that declaration.
#pragma once

#include "rnn_c.h"

#include <map>
#include <numeric>
#include <vector>

namespace rnnc {

// The names by which users ask for a layer's weights and states. Any constant of the header's
// families is one; these are the ones that code refers to.
enum class Role : int32_t {
    input_weights = RNN_INPUT_WEIGHTS,
    hidden_weights = RNN_HIDDEN_WEIGHTS,
    input_bias = RNN_INPUT_BIAS,
    hidden_bias = RNN_HIDDEN_BIAS,
    peephole_weights = RNN_PEEPHOLE_WEIGHTS,
    projection_weights = RNN_PROJECTION_WEIGHTS,
    embedding_weights = RNN_EMBEDDING_WEIGHTS,
    initial_hidden = RNN_INITIAL_HIDDEN,
    initial_cell = RNN_INITIAL_CELL,
    normalization_weights = RNN_NORMALIZATION_WEIGHTS,
    normalization_bias = RNN_NORMALIZATION_BIAS,
    input_scale = RNN_INPUT_SCALE,
    hidden_scale = RNN_HIDDEN_SCALE,
    convolution_weights = RNN_CONVOLUTION_WEIGHTS,
    convolution_bias = RNN_CONVOLUTION_BIAS,
    step_weights = RNN_STEP_WEIGHTS,
    step_bias = RNN_STEP_BIAS,
    decay_weights = RNN_DECAY_WEIGHTS,
    skip_weights = RNN_SKIP_WEIGHTS,
};
enum class State : int32_t { hidden = RNN_HIDDEN, cell = RNN_CELL };

// As the model keeps them: `blocks` gates, each of `rows` units by `columns` inputs.
struct WeightShape {
    int64_t blocks = 0;
    int64_t rows = 0;
    int64_t columns = 1;
    bool is_matrix = false; // a matrix must be set; a vector has no effect until it is
    bool is_table = false;  // a matrix whose rows are looked up

    bool is_multiplied() const { return is_matrix && !is_table; }
    int64_t all_rows() const { return blocks * rows; }
    int64_t count() const { return all_rows() * columns; }
    std::vector<int64_t> dimensions() const {
        return is_matrix ? std::vector{all_rows(), columns} : std::vector{count()};
    }
    bool operator==(const WeightShape &) const = default;
};

struct StateShape {
    State name;
    int64_t size;
    Role initial;               // the vector from which it starts
    std::vector<int64_t> parts; // the sizes of the arrays that its cell keeps in it

    bool operator==(const StateShape &) const = default;
};

struct Declaration {
    void add_matrix(Role role, int64_t blocks, int64_t rows, int64_t columns) {
        weights[role] = {blocks, rows, columns, true};
    }
    void add_vector(Role role, int64_t blocks, int64_t size) { weights[role] = {blocks, size}; }
    void add_state(State name, int64_t size, Role initial) {
        add_state(name, std::vector{size}, initial);
    }
    void add_state(State name, const std::vector<int64_t> &parts, Role initial) {
        states.push_back(
            {name, std::accumulate(parts.begin(), parts.end(), int64_t{0}), initial, parts});
        add_vector(initial, 1, states.back().size);
    }

    std::map<Role, WeightShape> weights;
    std::vector<StateShape> states; // in a Step, the first is also the layer's output

    bool operator==(const Declaration &) const = default;
};

// Weights that are set in a model, as an entry of its WeightTable.
struct WeightEntry {
    // A matrix has a row for each unit of each gate, and a vector a row for each gate.
    int64_t rows() const { return shape.is_matrix ? shape.all_rows() : shape.blocks; }
    int64_t columns() const { return shape.is_matrix ? shape.columns : shape.rows; }

    int layer;
    int direction_index;
    Role role;
    WeightShape shape;
    int64_t offset;  // the counts of all the entries before it
    bool is_trained; // otherwise its gradient stays 0, and no optimizer touches it
};

} // namespace rnnc
