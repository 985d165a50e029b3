// What a cell records and a backend compiles. A step is a short list of stages. A stage sums some
// matrix products, then runs a graph over each of its units. A new stage is needed only where a
// product reads a whole row that the step itself has just computed.
//
// A backward step is recorded in the same terms. It writes the gradient of each sum of the forward
// step, and the backend derives from those every product that backward needs.
#pragma once

#include "base/coding.hpp"
#include "expr/graph.hpp"

#include <deque>
#include <map>
#include <optional>
#include <set>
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
    normalization_weights = RNN_NORMALIZATION_WEIGHTS,
    normalization_bias = RNN_NORMALIZATION_BIAS,
};

// Data that each row of the batch has.
enum class Slot : int {
    input,
    attention, // one number per row
    hidden,    // reading a state gives the last step's, whatever this step has written
    cell,
    output, // of a layer without state; a recurrent layer's output is what it writes to `hidden`

    // For backward steps. Each is the loss's gradient at the slot that it names, leaving out what
    // comes through products.
    input_gradient,
    attention_gradient, // each unit writes its part
    hidden_gradient,    // read, these two are at the new state; written, at the last
    cell_gradient,
    output_gradient,
    partial_gradient, // hands a value from one backward stage to the next

    // Temporaries hand values to a later stage of the same step, or to its backward step. Writing
    // one that nothing reads costs nothing. The first two are written for the cell.
    last_hidden,
    last_cell,
    first_of_the_cells_own,
};

constexpr Slot temporary(int index) {
    // NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): the list is open at its end
    return Slot{static_cast<int>(Slot::first_of_the_cells_own) + index};
}
constexpr bool is_temporary(Slot slot) { return slot >= Slot::last_hidden; }

// source * (one gate's block of weights) + that gate's block of bias
struct Term {
    Slot source;
    Role weights;
    std::optional<Role> bias;
    int gate = 0;

    bool operator==(const Term &) const = default;
};

inline Term input_term(int gate) {
    return {Slot::input, Role::input_weights, Role::input_bias, gate};
}
inline Term hidden_term(int gate, Slot source = Slot::hidden) {
    return {source, Role::hidden_weights, Role::hidden_bias, gate};
}

using Sum = std::vector<Term>;

inline Sum gate_sum(int gate) { return {input_term(gate), hidden_term(gate)}; }

// One block of a vector of weights, with a number for each unit.
struct UnitWeights {
    Role role;
    int block;

    bool operator==(const UnitWeights &) const = default;
};

// The gradient that reaches a slot through the products that read it: those of the following step
// for `hidden`, and else those whose sums an earlier backward stage has written.
struct ThroughProducts {
    Slot source;
};

struct Stage {
    using Input = std::variant<Sum, Slot, UnitWeights, ThroughProducts>;
    using Output = std::variant<Sum, Slot, UnitWeights>; // of a sum or weights, the gradient

    Value sum(Sum terms) { return add_input(std::move(terms)); }
    Value read(Slot slot) { return as_held_in(slot, add_input(slot)); }
    Value weights(UnitWeights which) { return add_input(which); }
    void write(Slot slot, Value value) { add_output(slot, as_held_in(slot, value)); }

    Value gradient_through_products(Slot source) { return add_input(ThroughProducts{source}); }
    // All of it. A recurrent layer's first backward stage starts from this.
    Value new_hidden_gradient();
    void write_gradient(Sum terms, Value value) { add_output(std::move(terms), value); }
    void write_gradient(UnitWeights which, Value value) { add_output(which, value); }

    bool writes(Slot slot) const;

    int64_t unit_count;
    std::optional<Coding> hidden_coding;
    Graph graph{};
    std::vector<Input> inputs{};   // one for each input of the graph
    std::vector<Output> outputs{}; // one for each output

private:
    Value as_held_in(Slot slot, Value value) const;
    Value add_input(Input input);
    void add_output(Output output, Value value);
};

// Where backward finds what a product read, unless that is the layer's input.
constexpr Slot kept_source(Slot source) {
    return source == Slot::hidden ? Slot::last_hidden : source;
}

struct Step {
    Stage &add_stage(int64_t unit_count) {
        return stages.emplace_back(Stage{unit_count, hidden_coding});
    }

    // Leaves the work that reaches a result or one of these temporaries, the last states among
    // them.
    void finish(std::set<Slot> kept);
    // The slots that a backward step, and the products derived from it, need from the forward one.
    std::set<Slot> slots_read() const;

    // Rounds the hidden state, where it is read and where it is written, to what a code stands for.
    std::optional<Coding> hidden_coding;
    std::deque<Stage> stages; // Values point into a stage, so it must not move
};

// Where each temporary that a forward step writes lies within a row of them.
struct Temporaries {
    // Each starts at a multiple of the grain.
    Temporaries(const Step &step, int64_t grain);

    std::map<Slot, int64_t> offsets;
    int64_t size = 0;
};

} // namespace rnnc
