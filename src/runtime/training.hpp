// The rules of a session on a training plan, the same on every engine: which record may be
// differentiated, and which gradients there are.
#pragma once

#include "os/memory.hpp"
#include "runtime/call_shape.hpp"
#include "runtime/plan.hpp"

namespace rnnc {

// What the last layer's softmax or sigmoid was given in a training session's last call. A
// probability may underflow to 0, and only these scores then tell its logarithm, which is the
// cross-entropy. They stay on the engine's device until that happens.
class Scores {
public:
    explicit Scores(const Plan &plan);

    // False unless the model ends in one. The rest then do nothing.
    bool are_kept() const { return width_ != 0; }

    // For so many rows of output. The last call's scores stay.
    void reserve(int64_t rows);
    // Where a call within that size writes them, laid out as its output.
    OutputRows place_for(const Call &call);
    std::vector<float> read() const { return tensor_.read_all(); }

    int64_t bytes() const { return reserved_.count * float_bytes; }

private:
    struct Memory {
        int64_t count = 0;
        std::shared_ptr<const DeviceMemory> on_device;
        std::shared_ptr<AlignedBuffer> on_host;
    };

    const Engine &engine_;
    int64_t width_;
    Memory reserved_;
    Memory used_; // by the array
    Tensor tensor_;
};

class HostGradients;

struct Record {
    int64_t query(int32_t key) const;

    std::shared_ptr<const Plan> plan;
    Call sizes; // without its arrays
    bool started_afresh = false;
    int64_t weights_version = 0;
    std::unique_ptr<Tape> tape;
};

// The arguments of rnn_backward.
struct BackwardRequest {
    std::span<const float> output_gradient;
    std::span<float> input_gradient;
    int32_t flags;
};

// Decodes RNN_FINAL_HIDDEN_GRADIENT and its kin.
struct StateGradient {
    explicit StateGradient(int32_t constant)
        : constant(constant), is_final(constant <= RNN_FINAL_CELL_GRADIENT),
          state(constant % 2 == RNN_HIDDEN % 2 ? State::hidden : State::cell) {}

    int32_t constant;
    bool is_final;
    State state;
};

class Training {
public:
    // The executor is null unless the plan is a chain.
    Training(const std::shared_ptr<const Plan> &plan, Executor *executor);

    const Plan &plan() const { return *record_.plan; }

    void set_dropout(double probability, uint64_t seed);
    void reserve(int64_t output_steps, int64_t batch);
    // Before each call, which it gives a place for its scores. Only this may run out of memory.
    void prepare(Call &call, bool records);
    void record(const Call &call, bool starts_afresh);
    // The next four are for the ports of a graph. The losses take its output of this shape.
    void note_run(const graph::Shape &shape);
    void record_run(const std::function<void(std::unique_ptr<Tape> &)> &fill);
    void check_record(const Record &record, int32_t flags) const;
    // A backward call is about to fill them.
    HostGradients &gradients_of_graph();

    // Of the last call's output.
    int64_t output_width() const { return output_width_; }
    // These three refuse if there is none.
    const CallShape &last_call() const;
    const Record &own_record() const;
    Record take_record();
    const Scores &last_scores() const { return scores_; }

    void backward(const Record &record, const BackwardRequest &request);
    void backward(const Record &record, const Tensor &output_gradient, const Tensor *input_gradient,
                  int32_t flags);

    void set_state_gradient(int layer, StateGradient which, std::span<const float> data);
    void forget_final_gradients();
    void get_state_gradient(int layer, StateGradient which, std::span<float> data) const;
    void get_attention_gradient(std::span<float> data) const;
    void get_gradient(int layer, int direction_index, Role role, Convention convention,
                      std::span<float> data) const;
    void get_flat_gradient(std::span<float> data) const;
    void set_flat_gradient(std::span<const float> data);
    // Refuses if there are none yet.
    WeightGradients &gradients() const;

    int64_t record_bytes() const { return record_.tape ? record_.tape->bytes() : 0; }
    int64_t bytes() const { return gradients_->bytes() + record_bytes() + scores_.bytes(); }

private:
    void check_backward(const Record &record, bool wants_input_gradient, int32_t flags) const;
    void run_backward(const Record &record, InputRows output_gradient, OutputRows input_gradient,
                      int32_t flags);
    void check_differentiated() const;
    // How many rows a state's gradient of this many numbers has.
    int64_t checked_rows(int layer, StateGradient which, int64_t count) const;
    void check_flat_count(size_t count) const;

    const Executor *executor_;
    std::unique_ptr<WeightGradients> gradients_;
    Trainer *trainer_ = nullptr; // the same, of a chain
    Record record_;              // without a tape until a call has recorded
    CallShape last_call_;
    int64_t output_width_;
    Scores scores_;

    double dropout_probability_ = 0;
    uint64_t dropout_seed_ = 0;
    int64_t calls_since_seed_ = 0;

    bool has_gradients_ = false;
    bool has_differentiated_ = false;
    std::vector<StateGradients> final_states_;
};

} // namespace rnnc
