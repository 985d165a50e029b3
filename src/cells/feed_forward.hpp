// The layers without state, as steps of one stage: dense, or else an activation alone.
#pragma once

#include "cells/nonlinearity.hpp"

namespace rnnc {

struct FeedForward {
    void forward(Step &step) const {
        Stage &stage = step.add_stage(size);
        const Value x = is_dense ? stage.sum({input_term(0)}) : stage.read(Slot::input);
        stage.write(Slot::output, nonlinearity().apply(stage, x));
    }

    void backward(Step &step) const {
        Stage &stage = step.add_stage(size);
        const Value dy = stage.read(Slot::output_gradient);
        const Value dx = dy * nonlinearity().recall(stage).slope;
        if (is_dense) return stage.write_gradient({input_term(0)}, dx);
        stage.write(Slot::input_gradient, dx);
    }

    bool is_dense;
    int64_t size;
    Activation activation;

private:
    Nonlinearity nonlinearity() const { return {activation, INFINITY, temporary(0)}; }
};

} // namespace rnnc
