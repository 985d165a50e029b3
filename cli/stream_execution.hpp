// Runs a model with a step axis through its ports, a chunk in each call.
#pragma once

#include "port_input.hpp"

class StreamExecution {
public:
    // The input must outlive it. A chunk of 0 is all of the input.
    StreamExecution(const rnn::Plan &plan, const PortInput &input, int64_t chunk);

    // Gives the stream's states the values that they start with.
    void restart();
    // Goes on from the last call, with the input's steps from `first`.
    void call(int64_t first, int64_t count, rnn::CallFlags flags = rnn::CallFlags::none);
    // Why run_all cannot give the whole run's result for so many steps, or empty if it can.
    std::string misfit_of_length(const Ports &outputs) const;
    // What a whole run gives: from the start, without the delay, and with the tail.
    std::vector<Array> run_all(const Ports &outputs);

    rnn::Session session;

private:
    void bind(int64_t count);
    int64_t whole_steps(const rnn::StreamOutput &output) const;

    const PortInput &input_;
    int64_t steps_;
    int64_t chunk_;
    int64_t bound_steps_ = 0;
    std::vector<rnn::TensorView> views_; // one for each feed
};
