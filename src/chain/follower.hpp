// Follows a graph once, for one guess at which axes of its input hold the steps and the rows.
#pragma once

#include "chain/tracer.hpp"
#include "graph/lowering.hpp"

namespace rnnc::chain {

struct Guess {
    size_t sequence; // among the input ports
    bool takes_tokens;
    bool is_batch_first;
    Probe probe;
    bool may_confuse_axes; // the input has one step and one row, and only the step is followed
    // The input has one step. After a node that hides its axis, the next recurrent node says where
    // it is.
    bool recovers_step = false;
};

class Follower final : public graph::Lowering {
public:
    Follower(graph::PlanMemory &plan, Tracer &tracer, const Guess &guess)
        : Lowering(plan, tracer), tracer_(tracer), probe_(tracer.probe), guess_(guess) {}

    // Leaves the layers with the tracer. Refuses a graph that is no chain by this guess.
    graph::ChainLinks follow();

    int64_t nodes_followed = 0;

private:
    Value trace_sequence(const Shape &declared);
    Value trace_other_input(const graph::Port &port);

    Values apply(const graph::Operator &op, graph::Call &call) override;
    Values apply_to_traced(const graph::Operator &op, graph::Call &call);
    void stretch_even_constants(graph::Call &call);
    Value regroup(const graph::Operator &op, graph::Call call);
    bool hides_step(const graph::Operator &op, graph::Call call, const Value &result);
    std::array<int64_t, 2> steps_and_rows_of(const Value &input, bool is_batch_first) const;
    Values recurrent(graph::Call &call);
    void take_given_states(const graph::Call &call, Direction direction);
    bool takes_lengths(graph::Call &call, std::array<int64_t, 2> step_counts);

    bool is_state(const Trace &trace) const;
    Moment follow_outputs(const Values &outputs);
    void check_axes(const Value &result, const Places &places) const;
    Moment follow_states(const Values &outputs);

    Tracer &tracer_;
    const Probe &probe_;
    const Guess &guess_;
    graph::ChainLinks links_;
    bool takes_states_ = false;
    bool is_one_frame_ = true; // if it has one step: every node goes forward from given states
    bool has_lengths_ = false;
    bool is_step_hidden_ = false; // since the last recurrent node
};

} // namespace rnnc::chain
