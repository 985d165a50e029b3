// Gives a model's outputs for all of an input, whether it runs in one call, in frames or in chunks.
#pragma once

#include "port_execution.hpp"
#include "stream_execution.hpp"

class WholeRun {
public:
    // The plan is of that model, and the input must outlive this.
    WholeRun(const rnn::Model &model, const rnn::Plan &plan, const PlanArguments &plan_arguments,
             const PortInput &input, Ports outputs, int64_t chunk);

    std::vector<Array> results();
    // The same calls, to be timed.
    void repeat();
    // Why a stream runs in one piece, or empty.
    const std::string &misfit() const { return misfit_; }

private:
    void run_without_axes(const rnn::Model &model, const PlanArguments &plan_arguments,
                          const PortInput &input);

    Ports outputs_;
    int64_t frames_;
    std::string misfit_;
    std::unique_ptr<PortInput> renamed_;
    std::unique_ptr<StreamExecution> stream_; // one of these two
    std::unique_ptr<PortExecution> plain_;
};

// Tells the user if --chunk was set aside.
void report_misfit(const WholeRun &run, int64_t chunk);
