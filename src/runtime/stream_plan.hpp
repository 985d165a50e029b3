// What a plan knows of a graph with step axes: its forms, and how rnn_execute sees it.
#pragma once

#include "stream/form.hpp"

#include <list>

namespace rnnc {

inline void check_multiple(const char *what, int64_t steps, int64_t period) {
    if (steps % period != 0)
        fail(RNN_INVALID_ARGUMENT, what, " has ", counted(steps, "step"),
             "; the model's strides need a multiple of ", period);
}

// The graph's one input and one output that are not carried, as [steps, batch, a size].
struct SequenceView {
    void check_steps(int64_t steps) const { check_multiple("the chunk", steps, period); }
    int64_t output_steps(int64_t steps) const {
        return output_rate != 0 ? steps / period * output_rate : 1;
    }

    size_t input;
    size_t output;
    stream::Layout input_layout;
    graph::Shape input_shape;
    int64_t input_size;
    int64_t output_size;
    int64_t period;
    int64_t output_rate; // 0 for an output without steps
};

// The plan lets one thread at a time use it.
class StreamPlan {
public:
    // Refuses a graph that cannot stream within that delay. It may give `ports` a row axis.
    StreamPlan(graph::PlanMemory &memory, std::vector<graph::Port> &ports, int64_t max_delay);

    std::shared_ptr<const stream::Form> form_for(std::span<const graph::PortValue> inputs);
    // These two are refused where they depend on what only a session knows.
    const stream::Form &declared_form() const;
    const SequenceView &sequence_view() const;
    bool has_declared_form() const { return declared_ != nullptr; }
    bool has_sequence_view() const { return view_.has_value(); }
    bool needs_input_values() const { return needs_values_; }
    std::string describe() const;

private:
    void find_declared_form();
    void find_sequence_view();

    graph::PlanMemory &memory_;
    const std::vector<graph::Port> &ports_;
    int64_t max_delay_;
    std::list<std::shared_ptr<const stream::Form>> forms_; // from the most recent on
    std::shared_ptr<const stream::Form> declared_;
    std::string why_undeclared_;
    bool needs_values_ = false;
    std::optional<SequenceView> view_;
    std::string why_no_view_;
};

} // namespace rnnc
