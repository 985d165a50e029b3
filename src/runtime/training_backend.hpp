// What an engine provides for training, beyond backend.hpp. Tapes, gradients, moments and weights
// are all its own, so that they can stay on its device.
#pragma once

#include "base/random.hpp"
#include "model/weight_table.hpp"
#include "runtime/backend.hpp"

namespace rnnc {

// The masks of one call. A unit is numbered within the layer's two directions side by side.
struct Dropout {
    double probability = 0;
    uint64_t key = 0;

    uint64_t key_of_row(int64_t layer, int64_t step, int64_t row) const {
        return random_key(key, layer, step, row);
    }
    // A unit is dropped if the high half of random_bits(its row's key, unit) is less than this.
    uint64_t threshold() const { return static_cast<uint64_t>(probability * 0x1p32); }
    float scale() const { return probability < 1 ? static_cast<float>(1 / (1 - probability)) : 0; }
};

// What an engine keeps of one call.
class Tape {
public:
    virtual ~Tape() = default;
    virtual int64_t bytes() const = 0;
};

// For each of a layer's states: [directions, batch, the state's size].
using StateGradients = std::vector<std::vector<float>>;

// What a backward call finds beside the gradients of the weights and of the input.
struct CallGradients {
    // All zeros.
    CallGradients(const Structure &structure, const Call &sizes);

    std::vector<StateGradients> initial_states; // for each layer
    std::vector<float> attention;               // in the call's layout; empty without attention
};

struct BackwardCall {
    Occasion occasion(Result result, const Dropout &dropout) const {
        return {result, false, dropout.probability != 0, input_gradient.exists(),
                reaches_initial_weights};
    }

    InputRows output_gradient;
    OutputRows input_gradient;                    // absent if it is not wanted
    std::span<const StateGradients> final_states; // an empty one stands for zeros
    bool reaches_initial_weights; // the call started from the model's own initial states
    bool accumulates;
};

// A session's gradients of the weights.
class WeightGradients {
public:
    virtual ~WeightGradients() = default;

    // By index in the plan's WeightTable, in the model's own layout.
    virtual void read_gradient(size_t entry, float *data) const = 0;
    virtual void write_gradient(size_t entry, const float *data) = 0;
    virtual double gradient_norm() = 0;

    virtual int64_t bytes() const = 0;
};

// Those of a chain, with its scratch for the two passes.
class Trainer : public virtual WeightGradients {
public:
    // Each pass has a step that may run out of memory and changes nothing, then one that cannot.
    // The tape becomes one for this call, with the old one's memory if that is enough.
    virtual void prepare_record(const Call &call, std::unique_ptr<Tape> &tape) = 0;
    virtual void record(const Call &call, const Dropout &dropout, Tape &tape) = 0;
    virtual void prepare_backward(const Tape &tape) = 0;
    virtual void backward(const Tape &tape, const BackwardCall &call) = 0;
    // Of the last backward call.
    virtual const CallGradients &call_gradients() = 0;
};

// An optimizer's memory: arrays in the order of the executable's WeightTable, one after another.
class Moments {
public:
    virtual ~Moments() = default;
    virtual void read(float *data) const = 0;
    virtual void write(const float *data) = 0;
};

// One step for each weight w, with gradient g and moments m and v:
//   g' = gradient_scale g + coupled_decay w
//   m  = first_decay m + first_gain g'
//   v  = second_decay v + second_gain g'^2                              if it is adaptive
//   w  = kept w - rate m / (root_scale sqrt(v) + epsilon)               or else  kept w - rate m
struct Descent {
    bool is_adaptive = false;
    float gradient_scale = 1;
    float coupled_decay = 0;
    float first_decay = 0;
    float first_gain = 1;
    float second_decay = 0;
    float second_gain = 0;
    float kept = 1;
    float rate = 0;
    float root_scale = 1;
    float epsilon = 0;
};

// The largest magnitudes that a step would leave in a tensor. A NaN counts as infinite.
struct StepOutcome {
    float weight = 0;
    float move = 0; // m / (sqrt(v) + epsilon) if it is adaptive, or else m
};

// A training executable's weights. None of these runs while an executor or a trainer does.
class TrainedWeights {
public:
    virtual ~TrainedWeights() = default;

    // Its weights' values may be old.
    virtual const Model &design() const = 0;
    // To and from a model of the same design.
    virtual void read(Model &model) const = 0;
    virtual void write(const Model &model) = 0;

    virtual std::unique_ptr<Moments> create_moments(int64_t arrays) const = 0;
    // Works out the step for one of the executable's WeightTable, and changes nothing.
    virtual StepOutcome try_step(const WeightGradients &gradients, const Moments &moments,
                                 const Descent &descent, size_t entry) const = 0;
    virtual void descend(WeightGradients &gradients, Moments &moments, const Descent &descent) = 0;
};

} // namespace rnnc
