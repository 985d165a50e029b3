// Refuses an optimizer's step that would take a weight past what the plan's precision holds, before
// anything has changed. Trying a step out costs as much as taking it, so the guard carries upper
// bounds on the weights and on their moves from step to step. It tries a step out only where those
// are unknown or have grown past the limit, which also makes them tight again.
#pragma once

#include "runtime/plan.hpp"

namespace rnnc {

class StepGuard {
public:
    // While the plan's weights are locked for the step, which must follow.
    void check(const Plan &plan, const Trainer &gradients, const Moments &moments,
               const Descent &descent, double gradient_norm);
    // For moments that have changed otherwise than by a step.
    void forget() { weights_version_ = -1; }

private:
    struct Bounds {
        double weight = 0;
        double move = 0; // as in StepOutcome
    };

    Bounds bounds_after(const Descent &descent, double gradient_norm) const;
    static Bounds try_out(const Plan &plan, const Trainer &gradients, const Moments &moments,
                          const Descent &descent);

    Bounds bounds_;
    // The bounds hold for these two.
    int64_t weights_version_ = -1;
    float epsilon_ = 0;
};

} // namespace rnnc
