// The examples of `rnn train`, all checked against the model before the first step.
#pragma once

#include "commands.hpp"

#include <span>

// Arrays with the example as their first dimension. Those that the model does not need are empty.
struct Dataset {
    int64_t size() const { return std::ssize(lengths); }
    // These examples, with no more steps than the longest has.
    Dataset batch_of(std::span<const int64_t> examples) const;
    // How many outputs a loss is the mean of.
    int64_t target_count() const;
    // Without its padding.
    std::span<const int32_t> transcript_of(int64_t example) const;
    uint64_t hash() const;

    int64_t steps = 0;
    bool has_target_per_step = true;
    std::vector<int32_t> lengths;
    std::vector<float> inputs;
    std::vector<int32_t> tokens;
    std::vector<float> attention;
    std::vector<float> targets;
    std::vector<int32_t> labels;      // negative where there is none, as in the padding
    std::vector<int32_t> transcripts; // for CTC: as many for each example, filled up with -1

    // The examples of a series are windows into it. The inputs and the targets then have a row for
    // each of its steps, and a window's target is that of the step after it.
    std::vector<int64_t> window_starts;
    int64_t series_steps = 0;
};

Dataset read_dataset(const DataArguments &arguments, const LossArguments &loss,
                     const rnn::Plan &plan);
