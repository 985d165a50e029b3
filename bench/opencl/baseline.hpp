// What a careful programmer would write with CLBlast: the input's product for all steps at once,
// then for each step the state's product and one element-wise kernel, all queued without a wait.
// In backward, the gradients of the input and the weights are large products after the steps.
#pragma once

#include "task.hpp"

#include <rnn_c_opencl.h>

#include <memory>

std::unique_ptr<Contender> create_baseline(cl_context context, cl_device_id device,
                                           const Task &task);
