// Chooses the examples that `rnn train` validates on, and never trains on.
#pragma once

#include "dataset.hpp"

struct Split {
    // Both in the order of the file.
    std::vector<int64_t> training;
    std::vector<int64_t> validation;
};

int64_t validation_size(const TrainArguments &arguments, int64_t examples);
// Empty if the user has left the choice to the program.
std::optional<HoldOut> requested_hold_out(const TrainArguments &arguments);
HoldOut fair_hold_out(const Dataset &data);

Split split_examples(const Dataset &data, HoldOut hold_out, const TrainArguments &arguments);
// One line for the user.
std::string describe_split(const Dataset &data, HoldOut hold_out, const Split &split);
