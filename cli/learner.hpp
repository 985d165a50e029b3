// A model with all that trains it, one batch at a time.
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
    Learner(Owned<rnn_model> start, const PlanArguments &plan_arguments,
            const TrainArguments &arguments);

    // The step's number seeds its dropout, so that a resumed run draws the same masks.
    Score learn(const Dataset &batch, double learning_rate);
    Score validate(const Dataset &batch);

    int64_t step() const { return static_cast<int64_t>(ask_optimizer(RNN_OPTIMIZER_STEP_COUNT)); }
    double ask_optimizer(int32_t key) const;
    // Only a checkpoint has `progress`, which becomes its metadata under progress_key.
    void save_model(const std::string &path, const char *progress = nullptr) const;

    const Owned<rnn_model> model;
    const Owned<rnn_plan> plan;
    const Owned<rnn_optimizer> optimizer;

private:
    [[noreturn]] void fail_diverged(int64_t by_step, std::string_view cause) const;
    void set_dropout() const;
    void execute(const Dataset &batch, int32_t flags);
    // Leaves the loss's gradient in place of the output.
    Score take_loss(const Dataset &batch);

    const TrainArguments &arguments_;
    Owned<rnn_session> session_;
    int64_t width_;
    std::vector<float> output_;
};
