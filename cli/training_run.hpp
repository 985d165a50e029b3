// The loop of `rnn train`. The order of batches, the learning rate and the dropout all follow from
// the seed and the step's number. So a run that is resumed ends with the same bits as one that was
// never stopped.
#pragma once

#include "checkpoint.hpp"
#include "hold_out.hpp"

#include <atomic>

class TrainingRun {
public:
    // Resumes from the checkpoint, if there is one.
    TrainingRun(const TrainArguments &arguments, Learner &learner, const Dataset &data,
                Checkpoint &checkpoint);

    // Returns false if a signal has stopped it.
    bool train(const std::atomic<int> &stopping_signal);
    const History &history() const { return progress_.history; }

    // A failure is only reported, since stopping would lose all that the checkpoint was to keep.
    void save_checkpoint();
    std::string how_to_go_on() const;

private:
    bool is_finished() const;
    void announce() const;
    void check_weights();
    double learning_rate(int64_t step) const;
    Dataset batch_at(std::span<const int64_t> examples, int64_t first) const;
    void take_step(int64_t step);
    Score validate();
    void end_epoch(const Score &training, const Score &validation);

    const TrainArguments &arguments_;
    Learner &learner_;
    const Dataset &data_;
    Checkpoint &checkpoint_;
    Progress progress_;
    Split split_;
    int64_t epoch_steps_;
    int64_t total_steps_;
    std::vector<int64_t> order_;
    bool has_reported_failure_ = false;
};
