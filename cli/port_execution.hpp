// Runs a model through its ports, a frame in each call.
#pragma once

#include "port_input.hpp"

class PortExecution {
public:
    // The input must outlive it.
    PortExecution(const rnn::Plan &plan, const PortInput &input);

    // Gives the carried states the values that they start with.
    void restart();
    // Goes on from the states that the last call left.
    void call(int64_t frame);
    // From the start. An output that is not carried is stacked as the frames of the input are, and
    // a carried one is the state at the end.
    std::vector<Array> run_all(const Ports &outputs);

    rnn::Session session;

private:
    const PortInput &input_;
    std::vector<rnn::TensorView> views_; // one for each feed
};
