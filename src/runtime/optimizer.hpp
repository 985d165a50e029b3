// SGD and AdamW as PyTorch defines them. This holds the settings; the engine takes the step.
#pragma once

#include "runtime/training.hpp"

namespace rnnc {

// Refuses an optimizer's step that would take a weight past what the plan's precision holds, before
// anything has changed. Trying a step out costs as much as taking it, so the guard carries upper
// bounds on the weights and on their moves from step to step. It tries a step out only where those
// are unknown or have grown past the limit, which also makes them tight again.
class StepGuard {
public:
    // While the plan's weights are locked for the step, which must follow.
    void check(const Plan &plan, const WeightGradients &gradients, const Moments &moments,
               const Descent &descent, double gradient_norm);
    // For moments that have changed otherwise than by a step.
    void forget() { weights_version_ = -1; }

private:
    struct Bounds {
        double weight = 0;
        double move = 0; // as in StepOutcome
    };

    Bounds bounds_after(const Descent &descent, double gradient_norm) const;
    static Bounds try_out(const Plan &plan, const WeightGradients &gradients,
                          const Moments &moments, const Descent &descent);

    Bounds bounds_;
    // The bounds hold for these two.
    int64_t weights_version_ = -1;
    float epsilon_ = 0;
};

class Optimizer {
public:
    enum class Kind : int32_t { sgd = RNN_SGD, adamw = RNN_ADAMW };

    Optimizer(std::shared_ptr<Plan> plan, Kind kind);

    // `key` is a valid RNN_OPTIMIZER_* constant.
    void set(int32_t key, double value);
    double get(int32_t key) const;

    void step(const Training &session);

    void get_moments(std::span<float> data) const;
    void set_moments(std::span<const float> data);

private:
    Descent descent_for(double gradient_norm) const;
    void check_moment_count(size_t count) const;

    std::shared_ptr<Plan> plan_;
    Kind kind_;
    std::map<int32_t, double> values_; // of the keys that this kind has
    std::unique_ptr<Moments> moments_;
    StepGuard guard_;
};

} // namespace rnnc
