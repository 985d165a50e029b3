// For the tests that reach past the C ABI, to what a caller cannot choose or see.
#pragma once

#include "api/handles.hpp"
#include "cpu/executor.hpp"
#include "cpu/trainer.hpp"

// cmocka's macros, such as fail(), would clash with the library's names if they came first.
extern "C" {
#include "lesson.h"
}

inline const rnnc::cpu::CpuExecutable &executable_of(const rnn_plan *plan) {
    return dynamic_cast<const rnnc::cpu::CpuExecutable &>(plan->plan->executable());
}
