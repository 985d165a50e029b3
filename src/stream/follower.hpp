// Follows the steps and the rows through a graph's nodes, by the probes' shapes, and writes the
// Form. follower.cpp has the walk, tracks.cpp what can be done to a tensor with steps, and the
// files of rules what each operator does to one.
#pragma once

#include "stream/chunk.hpp"
#include "stream/probe.hpp"

#include <set>

namespace rnnc::stream {

// What is known of a tensor. Its shape is that of the shorter probe.
struct Fact : Layout {
    enum class Kind {
        fixed,   // the same however long the stream is
        length,  // a constant that follows from the number of steps
        steps,   // it has a timing
        summary, // of the stream so far, such as a final state
    };

    Kind kind = Kind::fixed;
    const graph::Node *origin = nullptr; // that made it late, a length or a summary
    // Of steps:
    bool is_uniform = false;     // all are the same, so that it goes with any delay
    std::optional<float> head{}; // of a negative delay: the elements before the first chunk
    // Of a fixed one: it was computed from a length, and was the same for both probes. As the
    // remainder by a stride is, that is good for a size, but not as a number.
    bool follows_length = false;
    bool is_current = true; // of a summary: it takes in the last step that has come

    // The carried inputs on which it depends, and the final states of which it is made.
    std::set<size_t> carried{};
    std::set<std::pair<const graph::Node *, size_t>> final_states{};
    bool is_rearranged = true; // it holds their elements and no others
};

// A tensor with steps, and what a chunk does to a node's input or output to make it so.
struct Track {
    using Change = std::function<Value(Chunk &, Value)>;

    Timing &timing() { return *fact.timing; } // NOLINT(*-optional-access)
    Value operator()(Chunk &chunk, Value value) const {
        for (const Change &change : changes) value = change(chunk, std::move(value));
        return value;
    }

    Fact fact;
    std::vector<Change> changes{};
};

struct LoopBody;
struct Recurrence;

// Thrown to try again with a period that is so many times as long.
struct NeedsLongerPeriod {
    int64_t factor; // 0 if it is not known
    std::optional<Error> otherwise{};
};
// Thrown to try again with that node's length left open.
struct NeedsOpening {
    const graph::Node *node;
    OpenedReshape axes;
};
// Thrown where the probes failed, or were too short to tell.
struct ProbesFailed {
    Error error;
};

// At two lengths, and the first again with one more row.
struct Probes {
    Probe &shorter;
    Probe &longer;
    Probe *wider;
    int64_t periods;  // of the shorter
    int64_t distance; // in periods: a prime, so that no quotient of a length is the same for both
    int64_t exported_steps; // that the file declares, or 0
};

class Follower {
public:
    // The form has its period, its rows and its inputs.
    Follower(const graph::PlanMemory &plan, Probes probes, Form &form);

    void run();

private:
    using Step = graph::ResolvedGraph::Step;
    using Rule = void (Follower::*)();

    // ---- follower.cpp ----
    void follow(const graph::ResolvedGraph &graph);
    void find_needed(const graph::ResolvedGraph &graph);
    bool is_needed(const Step &step) const;
    void skip_node();
    void follow_branch();
    void follow_node();
    // Refuses a body that reads steps or their number, or one of those tensors.
    void check_captures(const graph::ResolvedGraph &body, const std::set<int> &others) const;
    [[noreturn]] void fail_as_probes_did();

    const graph::Node &node() const { return *step_->node; }
    const Fact &input(size_t index) const;
    bool has_steps(size_t index) const { return input(index).kind == Fact::Kind::steps; }
    // The axis of that output that grows with the steps, and by how much in a period.
    std::optional<std::pair<size_t, int64_t>> growth_of(size_t index) const;
    void give(size_t index, Fact fact);
    void give_steps(size_t index, const Fact &source, std::optional<float> head = {});
    void give_summary(size_t index, const Fact &source, bool is_state);
    // Refuses a length among the inputs, but for these.
    void allow_lengths(std::initializer_list<size_t> indices = {}) const;
    // The same for a node whose second input is sizes, which may follow from a length.
    void allow_fixed_sizes() const;
    void check_is_no_length(const Fact &fact, bool is_number) const;
    void rewrite(Rewrite how) { form_.rewrites[&node()] = std::move(how); }

    Error refusal(std::string_view why) const {
        return {RNN_UNSUPPORTED,
                concat("the model cannot stream, since the ", node().mention(), " ", why)};
    }
    [[noreturn, gnu::noinline]] void prevent_with(std::initializer_list<TextPart> why) const {
        throw refusal(concat_parts(why));
    }
    template <class... Parts>
    [[noreturn]] void prevent(const Parts &...why) const {
        prevent_with({why...});
    }

    // ---- stepless_rule.cpp ----
    void follow_without_steps();
    bool computes_with_length() const;
    void give_without_steps(size_t index, Fact fact, bool reads_length);

    // ---- rows.cpp ----
    // Its type, its shape and its rows.
    Fact output(size_t index) const;
    void check_rows_stay_apart();
    void check_has_rows(const Layout &layout, const std::string &where) const;

    // ---- outputs.cpp ----
    void check_carried(size_t output, size_t input) const;
    void take_outputs();

    // ---- tracks.cpp ----
    size_t add_memory(const Fact &fact, int64_t taps, int64_t dilation, bool has_channels);
    size_t add_gauge(const Gauge &gauge, const Layout &layout);
    void check_apart(const Layout &layout) const;
    void lag(Track &track, int64_t steps);
    void mask(Track &track, float filler);
    void pad(Track &track, int64_t before, int64_t after, float filler);
    // What gives a window its input in a chunk. The track becomes that of its output.
    std::function<Chunk::WithPast(Chunk &, const Value &)>
    slide(Track &track, int64_t taps, int64_t dilation, int64_t stride, bool has_channels);
    // Brings all to one delay. Returns the latest.
    Fact align(std::map<size_t, Track> &tracks);

    // ---- rules.cpp ----
    Rule rule_of_node() const;
    std::map<size_t, Track> tracks_of_inputs() const;
    void step_by_step();
    void each_step_alone();
    void rearranging();
    void open_exported_length();
    void reshaping();
    void spreading();
    void slicing();
    void padding();
    void joining();
    bool moves_along(size_t axis);
    void indexing();
    void resizing();
    void picking_last_step(const std::function<Value(Chunk &, graph::Call &, Value)> &rest);

    // ---- window_rules.cpp ----
    void suit_period_to_readers() const;
    void windowing();
    void transposed_windowing();
    void framing();
    void overlapping();

    // ---- state_rules.cpp ----
    void recurring();
    void scanning();
    void accumulating();

    // ---- loop_rule.cpp ----
    void looping();
    void sort_variables(LoopBody &body) const;
    // The steps from which that node of the body picks the one of its turn, or null.
    const Fact *steps_picked_by(const Step &inner, const LoopBody &body) const;
    void follow_numbers(const Step &inner, LoopBody &body) const;
    void give_variable(size_t index, const LoopBody &body, Recurrence &recurrence);

    // ---- recurrence.cpp ----
    void limit_turns(int64_t rate);
    void start_recurrence(Recurrence &recurrence);
    void add_state(Recurrence &recurrence, size_t input, size_t output, const Layout &layout,
                   bool starts_as_zeros);
    void add_final_state(Recurrence &recurrence, size_t input, size_t output, bool starts_as_zeros);
    void add_sequence(Recurrence &recurrence, size_t output);

    const graph::PlanMemory &plan_;
    Probes probes_;
    Form &form_;
    std::vector<Fact> facts_;
    std::vector<bool> is_needed_;
    const graph::ResolvedGraph *graph_ = nullptr; // at hand, like the next three
    const Step *step_ = nullptr;
    const Record *shorter_ = nullptr;
    const Record *longer_ = nullptr;
    // For each carried input: the final states that started from it, and their number of elements.
    std::map<size_t, std::pair<std::set<std::pair<const graph::Node *, size_t>>, int64_t>>
        fed_states_;
    int64_t lead_ = 0;
    bool needs_lead_ = false;
    int64_t most_elements_ = 1; // in a period of any tensor
};

// Rounds towards the larger, whatever the sign.
inline int64_t periods_to_hold(int64_t elements, int64_t rate) {
    return elements > 0 ? divide_up(elements, rate) : -(-elements / rate);
}
// By a gauge.
inline Value choose(graph::Builder &builder, Value condition, const Value &then,
                    const Value &otherwise) {
    condition.type = DataType::boolean;
    return graph::select(builder, condition, then, otherwise);
}

// Two, if the ranks differ.
Axes axes_that_differ(const Shape &left, const Shape &right);
inline int64_t count_before(const Shape &shape, size_t axis) {
    return graph::count_of(std::span(shape).first(axis));
}
bool are_same_constants(const Value &left, const Value &right);
// The one number that all of a constant's elements are.
std::optional<float> single_number(const Value &value);

} // namespace rnnc::stream
