// A plan and the user's input, ready to be called.
#pragma once

#include "input.hpp"

class Execution {
public:
    Execution(const Owned<rnn_plan> &plan, const Input &input, const RunArguments &run);

    // Each call starts from the model's initial state.
    const std::vector<float> &call();

private:
    const Input &input_;
    Owned<rnn_session> session_;
    int32_t flags_;
    std::vector<float> output_;
};

Input read_input_for(const Owned<rnn_model> &model, const RunArguments &run);
// Makes the model static int8, with u8 data that cover this input.
void calibrate(const Owned<rnn_model> &model, const Input &input, const DeviceName &device);
