// A model with the plan, session and optimizer that train it, one batch at a time. A TrainingRun
// decides which batch comes next and at what rate, and a Checkpoint saves and restores a learner.
#pragma once

#include "objective.hpp"

class Learner {
public:
    Learner(rnn::Model start, const PlanArguments &plan_arguments, const TrainArguments &arguments);

    // The step's number seeds its dropout, so that a resumed run draws the same masks.
    Score learn(const Dataset &batch, double learning_rate);
    Score validate(const Dataset &batch);

    int64_t step() const { return optimizer.step_count(); }
    // Brings the model's weights up to date.
    rnn::Model &current_model();

    rnn::Model model; // its weights lag behind the plan's
    rnn::Plan plan;
    rnn::Optimizer optimizer;
    Objective objective;

private:
    [[noreturn]] void fail_diverged(int64_t by_step, std::string_view cause) const;
    void set_dropout();
    void execute(const Dataset &batch, rnn::CallFlags flags);
    // Leaves the loss's gradient in place of the output.
    Score take_loss(const Dataset &batch, bool counts_misses);

    const TrainArguments &arguments_;
    rnn::Session session_;
    int64_t width_;
    std::vector<float> output_;
};
