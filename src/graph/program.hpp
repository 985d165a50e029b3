// What a graph becomes once the shapes of its inputs are known. Every branch and computation on
// shapes has then been folded away, and every change of layout is a view. What is left is a list of
// a few kinds of instruction, each over a nest of loops of fixed sizes.
//
// Two of them are recurrent. A Loop repeats the instructions of a cell. Layers calls a model of one
// layer, whose program (program/program.hpp) the engine runs as it does any chain's.
#pragma once

#include "expr/graph.hpp"
#include "model/network.hpp"

#include <utility>
#include <variant>

namespace rnnc {
class Executable;
}

namespace rnnc::graph {

using NodeList = SmallVector<const Node *, 4>;

// The most loops around an instruction, once those that follow each other have been merged.
inline constexpr size_t max_loops = 24;

// For each index of an instruction's shape, an element of a block. A stride may be 0 or negative.
struct View {
    template <class Element>
    Element *start() const {
        return reinterpret_cast<Element *>(block->address) + offset;
    }
    bool exists() const { return block != nullptr; }
    bool operator==(const View &) const = default;

    std::shared_ptr<Block> block{};
    int64_t offset = 0;
    Shape strides{};
    int64_t turn_step = 0; // within a Loop, how much further it lies in each turn
};

// The sum of source x weights over further loops. Along the units the source stands still.
struct Product {
    // Where each run of the depth starts, in the source and in the weights.
    std::vector<std::array<int64_t, 2>> runs() const;
    int64_t run_length() const { return count_of(std::span(depth).last(run_rank)); }

    View source;
    View weights;
    Shape depth;
    Shape source_steps;
    Shape weight_steps;
    // So many of the last of those loops make a *run*, over which the source moves evenly, as over
    // one loop. So do the weights, unless they are a constant.
    size_t run_rank;
    // Both sides are whole numbers of at most 255, and the sum must be exact.
    bool multiplies_codes;
    // So many sums are taken, each from the weights of the units that follow the last one's.
    int64_t sum_count = 1;
    // Within a Loop: the weights are no constant, but one matrix serves all its turns.
    bool has_steady_weights = false;
};

// An element-wise graph of f32, which may read a product. The last axis counts the *units*. Along
// it the output's stride is 1, and that of the inputs, and of weights that are no constant, is 0
// or 1. An input may be the very view of an output, if only that output is computed from it.
struct Stage {
    // Views of one block with the same strides count once, and those that is_unit_vector() not at
    // all. This is for the inputs, which may have one more without a product.
    static constexpr size_t max_distinct_views = 4;
    // The same for all its views but the weights.
    static constexpr size_t max_pointers = max_distinct_views + 2;
    static constexpr size_t max_inputs = 24;
    static constexpr int64_t max_runs = 16;

    Graph graph;
    // One for each input of the graph. That of a sum does not exist, and has its number as offset.
    std::vector<View> inputs;
    std::optional<Product> product;
    View output;
    NodeList nodes{}; // that are fused in it
    // Only merging gives it these, or several sums, and only for an engine that runs loops.
    std::vector<View> more_outputs{};
};

inline bool share_a_pointer(const View &left, const View &right) {
    return left.block == right.block && left.strides == right.strides &&
           left.turn_step == right.turn_step;
}

// A constant that varies along the units alone.
bool is_unit_vector(const View &view);

// A function of one or two elements that is no graph of f32. Integers wrap around.
struct Map {
    enum class Function {
        copy, // between f32 and integers too, towards zero
        add,
        subtract,
        multiply,
        divide,
        floored_remainder,
        truncated_remainder,
        power,
        minimum,
        maximum,
        less,
        equal,
        checked_index,  // along an axis of the second operand's size, from whose end it may count
        checked_length, // from 0 to the second operand
        logarithm,
        sine,
        cosine,
        round_to_f16,
        round_to_bf16,
        wrap_unsigned, // to as many bits as the second operand says
        wrap_signed,
    };

    Function function;
    View first;
    View second; // the first again, if there is only one
    View output;
};

// A function of `length` elements of the input that lie `step` apart.
struct Reduce {
    enum class Kind {
        sum,
        product,
        minimum,
        maximum,
        running_sum,   // these write a row of `kept` elements
        largest_first, // the indices of so many elements; of equal ones, the earlier first
        smallest_first,
    };

    Kind kind;
    View input;
    int64_t length;
    int64_t step;
    View output; // an order's rows have room for `length` indices, unless it keeps only one
    int64_t kept = 1;
    // A running sum may go on from these totals, and leave its own. Each is an s64, or the bits of
    // an f64.
    View first_totals{};
    View last_totals{};
};

// Moves elements between `near`, and `far` at a further offset that `offsets` holds.
struct Indexed {
    enum class Kind {
        gather,
        scatter,
        scatter_add,
        scatter_multiply,
        scatter_minimum,
        scatter_maximum
    };

    Kind kind;
    View near;
    View far;
    View offsets;
};

// A call of a chain. Every view is dense, and is taken from its start.
struct Layers {
    // [batch, size]. Without an initial one, the layer's own serves.
    struct State {
        int layer;
        int direction_index;
        int state_index;
        int64_t size;
        View initial;
        View final;
    };

    std::shared_ptr<const Executable> executable;
    int64_t steps;
    int64_t batch;
    int64_t input_size;
    int64_t output_size;
    int32_t flags;               // for its layout and its choice of steps
    int64_t vocabulary_size = 0; // with one, the input holds integers
    View input{};
    View lengths{};
    View output{};
    std::vector<State> states{};
};

// A session's memory for a tensor's latest steps, which stay where they were written.
struct Ring {
    std::byte *start;
    int64_t step_bytes;
    int64_t capacity;     // in steps
    int64_t position = 0; // of the next; the session moves it on once a run has succeeded
};

// `steps` is dense, and ends with a chunk of `count` steps. Before those go `gap` steps for each
// earlier tap of a window, from the ring, which then takes the chunk's last ones.
struct Delay {
    View steps;
    const Ring *ring;
    int64_t taps;
    int64_t dilation;
    int64_t gap;
    int64_t count;
};

struct Instruction;

// Runs its body once for each index of its shape, which has one axis. No body holds Layers, a Delay
// or another Loop.
struct Loop {
    std::vector<Instruction> body;
    bool is_reversed = false; // the last turn comes first
};

struct Instruction {
    using Work = std::variant<Stage, Map, Reduce, Indexed, Layers, Delay, Loop>;
    using Views = SmallVector<std::pair<View *, bool>, 8>;

    // Calls visit(view, whether it is written) for each that exists.
    template <class Visit>
    void for_each_view(Visit visit) {
        for (const auto &[view, is_written] : views()) visit(*view, is_written);
    }
    template <class Visit>
    void for_each_view(Visit visit) const {
        for (const auto &[view, is_written] : const_cast<Instruction *>(this)->views())
            visit(std::as_const(*view), is_written);
    }
    // What is read comes before what is written, but for a Loop and for Layers.
    Views views();

    // These two leave out a chain's own. What is repeated or overlaps counts once.
    int64_t multiply_adds() const;
    int64_t touched_bytes() const;
    // One line, without its end.
    std::string describe() const;

    Work work;
    Shape shape;
    const Node *node = nullptr; // that was being lowered, for messages
};

// A dense tensor at a port.
struct PortValue {
    DataType type;
    Shape shape;
    std::shared_ptr<Block> block;
    int64_t offset = 0;

    std::byte *start() const { return block->address + offset * (block->holds_integers ? 8 : 4); }
};

// A large port that need not be copied, since its block may lie in the caller's own memory.
struct MovablePort {
    size_t index;
    std::shared_ptr<Block> block;
};

inline bool is_worth_moving(const PortValue &port) {
    constexpr int64_t least_bytes = 8 << 10;
    return !port.block->holds_integers && port.block->bytes() >= least_bytes;
}

struct FixedProgram {
    void remove_unused_instructions();
    // Gives each numbered block that it writes an offset in one arena, for as long as it lives.
    // Returns the arena's size in bytes.
    int64_t plan_memory(std::vector<std::pair<Block *, int64_t>> &offsets) const;
    // Whether some values of its inputs are refused.
    bool may_fail() const;
    void find_movable_ports(std::span<const PortValue> inputs);
    // A line for each instruction.
    std::string describe() const;

    std::vector<Instruction> instructions;
    std::vector<PortValue> outputs;
    int64_t written_blocks = 0; // each has a number below this
    int64_t folded_bytes = 0;   // of the constants that were made for it
    uint64_t known_ports = 0;   // the inputs whose values, and not only shapes, it was made for
    std::vector<MovablePort> movable_inputs{};
    std::vector<MovablePort> movable_outputs{};
};

// Runs any instruction but Layers and Loop in plain code, and allocates nothing unless it is a
// Stage. This folds constants, and on the CPU it runs what has no kernel.
void evaluate(const Instruction &instruction);

// Calls visit(an offset for each view) for each index of the first `rank` axes, in order.
template <size_t count, class Visit>
void for_each_index(std::span<const int64_t> shape, size_t rank,
                    const std::array<const int64_t *, count> &strides, Visit visit) {
    std::array<int64_t, count> offsets{};
    std::array<int64_t, max_loops>
        index; // NOLINT(*-member-init): only those in use, since this is hot
    for (size_t axis = 0; axis < rank; ++axis) index[axis] = shape[axis];
    for (;;) {
        visit(offsets);
        size_t axis = rank;
        for (; axis > 0 && --index[axis - 1] == 0; --axis) {
            index[axis - 1] = shape[axis - 1];
            for (size_t view = 0; view < count; ++view)
                offsets[view] -= strides[view][axis - 1] * (shape[axis - 1] - 1);
        }
        if (axis == 0) return;
        for (size_t view = 0; view < count; ++view) offsets[view] += strides[view][axis - 1];
    }
}

} // namespace rnnc::graph
