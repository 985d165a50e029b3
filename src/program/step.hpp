// The terms in which a cell or an operator writes its equations, before it knows where they will
// stand in a program. It runs as ordinary C++ over symbolic Exprs, which records a Step: a short
// list of stages. A new stage is needed only where a product reads a whole row that the step itself
// has just computed.
//
// A backward step is recorded in the same terms. It is only the element-wise part: it writes the
// gradient of each sum of the forward step, its *delta*, and differentiate.hpp derives every
// product from those.
#pragma once

#include "base/coding.hpp"
#include "program/program.hpp"

#include <deque>
#include <set>

namespace rnnc {

// Data that each row of the batch has.
struct Slot {
    enum class Kind { input, attention, output, state, handover, last_state, temporary };

    static constexpr Slot input(int index = 0) { return {Kind::input, index}; }
    static constexpr Slot attention() { return {Kind::attention}; } // one number for the row
    static constexpr Slot output() { return {Kind::output}; }
    // In the order of their declaration. Reading one gives the last step's.
    static constexpr Slot state(int index) { return {Kind::state, index}; }
    // Hands a value to a later stage, or to the backward step. One that nothing reads costs
    // nothing.
    static constexpr Slot temporary(int index) { return {Kind::temporary, index}; }
    // Hands a value from one backward stage to the next.
    static constexpr Slot handover() { return {Kind::handover}; }

    // Where the backward step finds what the forward one read from this slot.
    constexpr Slot kept() const {
        return kind == Kind::state ? Slot{Kind::last_state, index} : *this;
    }
    // The loss's gradient here, leaving out what comes through products. That of a state is read at
    // the new state, and written at the last. Each unit writes its own part of the attention's.
    constexpr Slot gradient() const { return {kind, index, true}; }

    bool is_temporary() const { return kind >= Kind::last_state; }
    auto operator<=>(const Slot &) const = default;

    Kind kind;
    int index = 0;
    bool is_gradient = false;
};

// A recurrent layer's output is what it writes here.
inline constexpr Slot hidden_state = Slot::state(0);

// One gate's block of the layer's weights.
struct RoleBlock {
    Role role;
    int block;

    auto operator<=>(const RoleBlock &) const = default;
};

// source x matrix + the same block of the bias, if that is set
struct StepTerm {
    Slot source;
    RoleBlock matrix;
    std::optional<Role> bias;
};
using StepSum = std::vector<StepTerm>;

inline StepTerm input_term(int gate) {
    return {Slot::input(), {Role::input_weights, gate}, Role::input_bias};
}

// The gradient that reaches a slot through the products that read it: those of the following step
// for a state, and otherwise those whose deltas an earlier backward stage has written.
struct ThroughProducts {
    Slot source;
};

struct StepStage {
    using Input = std::variant<StepSum, Slot, RoleBlock, ThroughProducts>;
    using Output = std::variant<StepSum, Slot, RoleBlock>; // of a sum or weights, the gradient

    Expr sum(StepSum terms) { return add_input(std::move(terms)); }
    Expr read(Slot slot) { return as_held_in(slot, add_input(slot)); }
    // Of a vector, with a number for each unit.
    Expr weights(RoleBlock which) { return add_input(which); }
    void write(Slot slot, Expr value) { add_output(slot, as_held_in(slot, value)); }

    Expr gradient_through_products(Slot source) { return add_input(ThroughProducts{source}); }
    // All of it. A cell's first backward stage starts from this.
    Expr new_hidden_gradient();
    void write_gradient(StepSum terms, Expr value) { add_output(std::move(terms), value); }
    void write_gradient(RoleBlock which, Expr value) { add_output(which, value); }

    int64_t unit_count;
    std::optional<Coding> hidden_coding;
    Graph graph{};
    std::vector<Input> inputs{};   // one for each input of the graph
    std::vector<Output> outputs{}; // one for each output

private:
    Expr as_held_in(Slot slot, Expr value) const;
    Expr add_input(Input input);
    void add_output(Output output, Expr value);
};

struct Step {
    StepStage &add_stage(int64_t unit_count) {
        return stages.emplace_back(StepStage{unit_count, hidden_coding});
    }

    // Leaves the work that reaches a result or one of these temporaries. Returns those, with the
    // slots that the step and the products derived from it read.
    std::set<Slot> finish(std::set<Slot> kept);

    // Static int8 rounds the hidden state, where it is read and written, to what a code stands for.
    std::optional<Coding> hidden_coding;
    std::deque<StepStage> stages; // Exprs point into a stage, so it must not move
};

// A step and its backward step, with what their slots and roles stand for in one program.
struct Equations {
    // Of any slot but a gradient, which only differentiation can place.
    View view_of(Slot slot, const std::map<Slot, View> &temporaries) const;
    WeightBlock block_of(RoleBlock which) const { return {weights.at(which.role), which.block}; }
    std::optional<int> find(std::optional<Role> role) const;

    std::function<void(Step &)> forward;
    std::function<void(Step &)> backward;
    std::vector<View> inputs{};
    std::map<Role, int> weights{}; // those that are set
    View output{};
    View attention{};
    ValueId state = no_value;
    std::optional<Coding> hidden_coding{};
};

struct BoundStep {
    std::vector<Stage> stages;
    std::map<Slot, View> temporaries;
};

// Records the forward step as stages of the program. It writes the `kept` temporaries beside those
// that it reads itself, all into a new value with these rows.
BoundStep bind_forward(Program &program, const Equations &equations, std::set<Slot> kept,
                       Rows rows);

} // namespace rnnc
