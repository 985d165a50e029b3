// SGD and AdamW as PyTorch defines them. This holds the settings; the backend takes the step.
#pragma once

#include "runtime/step_guard.hpp"
#include "runtime/training.hpp"

namespace rnnc {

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
