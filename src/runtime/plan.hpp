// A backend's program, with what sessions need to check calls against it.
#pragma once

#include "runtime/training_backend.hpp"
#include "runtime/weights_lock.hpp"

#include <functional>

namespace rnnc {

// Of the largest call that a caller means to make.
inline int64_t checked_positions(int64_t max_steps, int64_t max_batch) {
    check_size("max_steps", max_steps, 0, max_steps_or_rows);
    check_size("max_batch", max_batch, 0, max_steps_or_rows);
    return checked_product(max_steps, max_batch);
}

class Plan {
public:
    Plan(std::shared_ptr<const Engine> engine, const Model &model, const Options &options);

    const Engine &engine() const { return *engine_; }
    const Structure &structure() const { return structure_; }
    const Tensors &tensors() const { return tensors_; }
    Precision precision() const { return precision_; }
    const Program &program() const { return *program_; }
    const std::string &description() const { return description_; }
    int64_t query(int32_t key) const;
    int64_t query_layer(int layer, int32_t key) const;
    int64_t scratch_bytes(int64_t max_steps, int64_t max_batch) const {
        checked_positions(max_steps, max_batch);
        return program_->scratch_bytes(max_steps, max_batch);
    }

    bool is_for_training() const { return weights_ != nullptr; }
    void check_for_training() const;
    // The rest are refused for any other plan.
    const TrainedWeights &weights() const;
    void set_weights(const Model &model);
    void get_weights(Model &model) const;
    // Returns the gradients' norm, from which `descent_for` makes the step.
    double descend(Trainer &gradients, Moments &moments,
                   const std::function<Descent(double)> &descent_for);

    WeightsLock::Reading use_weights() const {
        return WeightsLock::Reading(is_for_training() ? &lock_ : nullptr);
    }
    // Counts the changes. Ask while using the weights.
    int64_t weights_version() const { return weights_version_; }

private:
    std::shared_ptr<const Engine> engine_;
    Structure structure_;
    Tensors tensors_;
    Precision precision_;
    std::unique_ptr<Program> program_;
    std::string description_;

    TrainedWeights *weights_ = nullptr;
    mutable WeightsLock lock_;
    int64_t weights_version_ = 0;
};

} // namespace rnnc
