// An activation at one place in a cell, with the clip before it. Forward keeps one temporary for
// it, from which backward recalls both its result and its slope.
#pragma once

#include "cells/stage.hpp"
#include "expr/activation.hpp"

#include <cmath>

namespace rnnc {

struct Activated {
    Value value;
    Value slope;
};

struct Nonlinearity {
    Value apply(Stage &stage, Value x) const {
        const Value y = activation(clipped(x));
        stage.write(kept, keeps_result() ? y : x);
        return y;
    }

    Activated recall(Stage &stage) const {
        const Value known = stage.read(kept);
        if (keeps_result()) return {known, activation.slope(NAN, known)};
        const Value y = activation(clipped(known));
        const Value slope = activation.slope(clipped(known), y);
        return {y, std::isinf(clip) ? slope : if_at_most(magnitude(known), clip, slope, 0)};
    }

    Activation activation;
    float clip;
    Slot kept;

private:
    bool keeps_result() const { return std::isinf(clip) && activation.slope_needs_only_y(); }
    Value clipped(Value x) const { return std::isinf(clip) ? x : clamp(x, -clip, clip); }
};

} // namespace rnnc
