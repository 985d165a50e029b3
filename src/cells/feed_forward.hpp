// The layers without state, as steps of one stage.
#pragma once

#include "cells/stage.hpp"
#include "expr/activation.hpp"

namespace rnnc {

inline void record_dense(Step &step, int64_t output_size, const Activation &activation) {
    Stage &stage = step.add_stage(output_size);
    stage.write(Slot::output, activation(stage.sum({input_term(0)})));
}

inline void record_activation(Step &step, int64_t size, const Activation &activation) {
    Stage &stage = step.add_stage(size);
    stage.write(Slot::output, activation(stage.read(Slot::input)));
}

} // namespace rnnc
