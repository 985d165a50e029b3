// Turns the files of `rnn run` into the arguments of one call.
#pragma once

#include "commands.hpp"

struct Input {
    int64_t index_of(int64_t step, int64_t row) const {
        return batch_first ? row * steps + step : step * batch + row;
    }

    int64_t steps = 0;
    int64_t batch = 1;
    bool has_batch_axis = false; // if not, the output has none either
    bool batch_first = false;
    int32_t steps_flag = 0;
    bool has_tokens = false; // or else values
    std::vector<float> values;
    std::vector<int32_t> tokens;
    std::vector<int32_t> lengths; // empty if every row has all the steps
    std::vector<float> attention;
};

// `width` is 0 for a model that takes token ids.
Input read_input(const RunArguments &arguments, int64_t width, bool batch_first);
// From .npy or text.
std::vector<int32_t> read_lengths(const std::string &path, int64_t rows, int64_t steps);
