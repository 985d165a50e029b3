// The one lowered form of a model. The operators of src/ops write it, differentiate.hpp extends it
// for training, and every engine runs it, so no engine knows a layer, a cell or an operator.
//
// A program is a list of instructions over numbered values. A value is a matrix: its width is fixed
// here, and the number of its rows follows from each call. What is computed, in which order, and
// how long each value lives is settled here. Padding, packing, tiles and threads are each engine's
// own.
#pragma once

#include "expr/graph.hpp"
#include "program/declaration.hpp"

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>

namespace rnnc {

// Which rows a value has, or an instruction runs over. A position is one valid step of one row.
enum class Rows {
    positions,
    outputs,     // the positions that the call returns: all of them, or one for each row
    batch,       // one for each row of the batch
    step,        // the same, but alive only within one step of a Scan
    state,       // the same, and carried by a Scan from step to step
    segment,     // the positions of the segment at hand, within Segments
    checkpoints, // for each segment, the rows that are still going at its first step
};

using ValueId = int;
inline constexpr ValueId no_value = -1;

struct Value {
    Rows rows;
    std::vector<int64_t> parts; // the widths of a row's parts
    // An engine may put padding between the parts, unless they are also read as one.
    bool parts_adjoin = false;
    // Where a call returns every step, nothing is picked and the two values are one.
    ValueId picked_from = no_value;
    bool is_in_session = false; // a state that outlives the call
};

// One part of a value, or all of it.
struct View {
    static constexpr int whole = -1;

    ValueId value = no_value;
    int part = whole;

    bool exists() const { return value != no_value; }
    auto operator<=>(const View &) const = default;
};

// One gate's block of an entry of Program::weights.
struct WeightBlock {
    int entry;
    int block = 0;

    auto operator<=>(const WeightBlock &) const = default;
};

// source x matrix + the same block of the bias
struct Term {
    View source;
    WeightBlock matrix;
    std::optional<int> bias{};
    bool is_transposed = false; // it takes a gradient back through the matrix
};
using Sum = std::vector<Term>;

// A value of width 1, which every unit of its row reads.
struct Broadcast {
    View view;
};

struct Equations;

// Sums some matrix products, then runs an element-wise graph over each unit of each row.
struct Stage {
    using Input = std::variant<Sum, View, Broadcast, WeightBlock>;
    struct Output {
        View view;
        bool adds = false; // to what the view holds
    };

    int64_t unit_count;
    Graph graph{};
    std::vector<Input> inputs{};   // one for each input of the graph
    std::vector<Output> outputs{}; // one for each output
    // Its gradient is derived from these. Within a Scan they are the Recurrence's.
    std::shared_ptr<const Equations> equations{};
};

// Stages that are run for one step after another. Reading the state gives the last step's, whatever
// this step has written. Each step writes all of it.
struct Recurrence {
    bool reverse;
    ValueId state;
    std::vector<Stage> stages{};
    std::shared_ptr<const Equations> equations{};
};

// One recurrence, or two that may run side by side.
struct Scan {
    std::vector<Recurrence> directions;
};

// Copies to each row of `to` a row that the index chooses.
//
// Read over Rows::checkpoints, a state is the one with which the segment begins, and otherwise the
// one in which the row has ended. Written, it is the one from which the next Scan starts.
struct Gather {
    enum class Index {
        same,
        last_step,    // of the row's positions
        at_last_step, // the converse: the row's own at its last step, and zeros before
        token,        // the row of `table` whose number `from` holds, as an int32_t
        none,         // zeros
    };

    Index index;
    View from;
    View to;
    bool adds = false;
    int table = 0;
};

// Work on each row that is no element-wise graph: it needs a sum along the row, or random bits.
struct RowFunction {
    enum class Kind {
        // These five work in place. A gradient has the function's result as `saved`.
        softmax,
        softmax_gradient,
        log_softmax,
        log_softmax_gradient,
        drop_out,
        normalize,
        // It has the function's argument as `saved`, and leaves in `from` each position's part of
        // the gradient of the weights.
        normalize_gradient,
        sum,
    };

    Kind kind;
    View from;
    View to;
    View saved{};
    bool adds = false; // a sum may
    std::optional<int> weights{};
    std::optional<int> bias{};
    float epsilon = 0;
    int64_t first_unit = 0; // by which a mask is drawn
};

// Adds sums over all the rows to the gradients of weights.
struct Accumulate {
    enum class Method {
        products,  // deltas^T x source, or without a source the sum of the deltas
        long_sums, // such a sum over a whole call, which needs more than a float's precision
        by_token,  // each row in turn, to the row that the source names or else to the first
    };
    struct Item {
        WeightBlock target;
        View deltas;
        View source{};
    };

    Method method;
    std::vector<Item> items;
};

// What the caller gives, and then what it gets.
enum class Port {
    input,
    attention,
    output_gradient,
    final_gradients, // of one direction's states; the parts after those become zeros
    output,
    scores,
    input_gradient,
    attention_gradient,
    initial_gradients,
    watcher, // hands each row to Program::watch
};

struct Transfer {
    bool loads() const { return port < Port::output; }

    Port port;
    View view;
    int direction_index = 0;
};

struct Instruction;

// Runs its body on one segment of a few hundred positions after another. What the body hands on
// within itself then stays in cache, and never fills memory.
struct Segments {
    bool descends; // from the last steps to the first
    std::vector<Instruction> body;
};

// The calls in which an instruction runs.
enum class When {
    always,
    last_step,
    final_state,
    with_scores,
    with_dropout,
    with_input_gradient,
    from_initial_weights,
};

struct Instruction {
    using Work = std::variant<Stage, Scan, Gather, RowFunction, Accumulate, Transfer, Segments>;

    Work work;
    int layer; // of the model: it gives the precision, the dropout's masks and the names
    Rows rows;
    When when = When::always;
    bool is_independent = false; // of the instruction before it, so that the two may overlap
};

// The states of one direction of one layer, a part for each.
struct SessionState {
    int layer;
    int direction_index;
    ValueId value;
    std::vector<std::optional<int>> initial_weights;
};

struct Program {
    ValueId add_value(Value value);
    int64_t width_of(View view) const;
    const SessionState &state_of(int layer, int direction_index) const;

    std::vector<Value> values;
    std::vector<WeightEntry> weights;
    std::vector<SessionState> states;
    // Those over Rows::outputs come last, and are the *head*. Where a call returns one step, they
    // run once the others have seen all the steps.
    std::vector<Instruction> forward;
    std::vector<Instruction> backward;
    bool takes_tokens = false; // its input is an int32_t for each position
    // Otherwise a call may take its steps through the program in chunks.
    bool needs_all_steps = false;
    // Several threads may call it at once.
    std::function<void(std::span<const float>)> watch;
};

struct Use {
    View view;
    bool writes = false;
    bool is_by_unit = false;    // an engine may take many units at once, and so pass the row's end
    bool is_multiplied = false; // by a matrix
};
std::vector<Use> uses_of(const Stage &stage);
std::vector<Use> uses_of(const Instruction &instruction);

// Refuses a recurrence that leaves a part of its state unwritten.
void check_states(const Program &program, const Recurrence &recurrence);

// A few words, such as "stage of 1 product".
std::string title_of(const Instruction &instruction);
// A line for each instruction, and for each stage of a Scan.
std::string describe(const Program &program);

// For std::visit.
template <class... Functions>
struct Overloaded : Functions... { // NOLINT(misc-multiple-inheritance)
    using Functions::operator()...;
};
template <class... Functions>
Overloaded(Functions...) -> Overloaded<Functions...>;

} // namespace rnnc
