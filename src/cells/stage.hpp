// What a cell records and a backend compiles. A step is a short list of stages. A stage sums some
// matrix products, then runs a graph over each of its units. A new stage is needed only where a
// product reads a whole row that the step itself has just computed.
#pragma once

#include "expr/graph.hpp"
#include "rnn_c.h"

#include <deque>
#include <optional>
#include <variant>

namespace rnnc {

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
};

// Data that each row of the batch has.
enum class Slot {
    input,
    attention, // one number per row
    hidden,    // reading a state gives the last step's, whatever this step has written
    cell,
    output, // of a layer without state; a recurrent layer's output is what it writes to `hidden`
    // Hand values from one stage to a later one of the same step.
    first_temporary,
    second_temporary,
};

// source * (one gate's block of weights) + that gate's block of bias
struct Term {
    Slot source;
    Role weights;
    std::optional<Role> bias;
    int gate = 0;
};

inline Term input_term(int gate) {
    return {Slot::input, Role::input_weights, Role::input_bias, gate};
}
inline Term hidden_term(int gate, Slot source = Slot::hidden) {
    return {source, Role::hidden_weights, Role::hidden_bias, gate};
}

using Sum = std::vector<Term>;

// One block of a vector of weights, with a number for each unit.
struct UnitWeights {
    Role role;
    int block;
};

struct Stage {
    using Input = std::variant<Sum, Slot, UnitWeights>;

    Value sum(std::initializer_list<Term> terms) { return add_input(Sum(terms)); }
    Value read(Slot slot) { return add_input(slot); }
    Value weights(Role role, int block) { return add_input(UnitWeights{role, block}); }
    void write(Slot slot, Value value) {
        outputs.push_back(slot);
        graph.add_output(value);
    }

    int64_t unit_count;
    Graph graph{};
    std::vector<Input> inputs{}; // one for each input of the graph
    std::vector<Slot> outputs{}; // one for each output

private:
    Value add_input(Input input) {
        inputs.push_back(std::move(input));
        return graph.add_input();
    }
};

struct Step {
    Stage &add_stage(int64_t unit_count) { return stages.emplace_back(Stage{unit_count}); }

    std::deque<Stage> stages; // Values point into a stage, so it must not move
};

} // namespace rnnc
