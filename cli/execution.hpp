// Runs the user's sequences in groups of similar length, so that time and memory follow the valid
// steps and not the longest row. A row's result does not depend on the rows beside it.
#pragma once

#include "input.hpp"

// Some of the input's rows, and the arrays of one call on them.
struct Group {
    // Repeats each row's last step as its padding, so that calibration meets no value of ours.
    Group(const Input &input, std::vector<int64_t> input_rows, bool batch_first);
    // Some steps of a group that is batch first.
    Group(const Group &whole, int64_t first, int64_t count);

    std::vector<int64_t> rows;
    std::vector<int32_t> lengths;
    int64_t steps;
    std::vector<float> values;
    std::vector<int32_t> tokens;
    std::vector<float> attention;
};

// Each group's rows, the longest first.
std::vector<std::vector<int64_t>> group_rows(const rnn::Model &model, const Input &input);

class Execution {
public:
    // A chunk of 0 is all the steps.
    Execution(const rnn::Plan &plan, const Input &input, int64_t chunk);

    // The group and the output are batch first. Each call starts from the model's initial state.
    void call(const Group &group, std::vector<float> &output);

private:
    void execute(const Group &group, std::vector<float> &output, rnn::CallFlags flags);
    void call_in_chunks(const Group &group, std::vector<float> &output);

    rnn::Session session_;
    rnn::CallFlags steps_flag_;
    int64_t output_width_;
    int64_t chunk_;
};

// Makes the model static int8, with u8 data that cover this input.
void calibrate(rnn::Model &model, const Input &input, const Device &device);
