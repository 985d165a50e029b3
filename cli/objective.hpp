// The loss of `rnn train`, and what else it reports of the examples that are held out.
#pragma once

#include "dataset.hpp"

// Sums over targets.
struct Score {
    void operator+=(const Score &other) {
        loss += other.loss, weight += other.weight, misses += other.misses, labels += other.labels;
    }
    double mean() const { return loss / weight; }

    double loss = 0;
    double weight = 0; // their number, unless their classes have weights
    // Only in validation: the labels that are wrong, or for CTC the edits that would mend them.
    int64_t misses = 0;
    int64_t labels = 0;
};

class Objective {
public:
    // Refuses a flag that the loss does not take.
    Objective(const LossArguments &arguments, const rnn::Model &model);

    // For the session's last call, whose output it replaces by the gradient.
    Score take_loss(const rnn::Session &session, const Dataset &batch,
                    std::span<float> output) const;
    // Before that.
    Score count_misses(const Dataset &batch, std::span<const float> output) const;
    // Such as ", accuracy 0.9"; or empty.
    std::string describe_misses(const Score &score) const;
    // For a run's identity. It is empty for the two losses that version 1.0 had, which their data
    // tell apart.
    std::string settings() const;

private:
    void check_flags() const;
    rnn::Scores scores_of(const Dataset &batch, std::span<const float> output) const;

    const LossArguments &arguments_;
    LossName name_;
    int64_t width_;
    rnn::Activation ending_;
    std::vector<float> parameters_;
    std::vector<float> weights_;
};
