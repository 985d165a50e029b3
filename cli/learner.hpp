// A model with the plan, session and optimizer that train it, one batch at a time. train.cpp
// decides which batch comes next and at what rate, and checkpoint.cpp saves and restores a learner.
#pragma once

#include "dataset.hpp"

// Sums over targets.
struct Score {
    void operator+=(const Score &other) {
        loss += other.loss, right += other.right, count += other.count;
    }

    double loss = 0;
    int64_t right = 0; // labels, and only in validation
    int64_t count = 0;
};

constexpr const char *progress_key = "rnn_train.progress";

class Learner {
public:
    Learner(rnn::Model start, const PlanArguments &plan_arguments, const TrainArguments &arguments);

    // The step's number seeds its dropout, so that a resumed run draws the same masks.
    Score learn(const Dataset &batch, double learning_rate);
    Score validate(const Dataset &batch);

    int64_t step() const { return optimizer.step_count(); }
    // Only a checkpoint has `progress`, which becomes its metadata under progress_key.
    void save_model(const std::string &path, const std::optional<std::string> &progress = {});

    rnn::Model model; // its weights are brought up to date only when it is saved
    rnn::Plan plan;
    rnn::Optimizer optimizer;

private:
    [[noreturn]] void fail_diverged(int64_t by_step, std::string_view cause) const;
    void set_dropout();
    void execute(const Dataset &batch, rnn::CallFlags flags);
    // Leaves the loss's gradient in place of the output.
    Score take_loss(const Dataset &batch);

    const TrainArguments &arguments_;
    rnn::Session session_;
    int64_t width_;
    std::vector<float> output_;
};
