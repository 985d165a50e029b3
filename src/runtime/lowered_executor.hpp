// A session's side of a lowered chain. It holds the states, and passes them and a call's arrays
// through the ports of the program for that call's sizes.
#pragma once

#include "runtime/lowered_chain.hpp"
#include "runtime/port_memory.hpp"

namespace rnnc {

class LoweredExecutor final : public Executor {
public:
    // One of a layer's states, in one direction.
    struct HeldState {
        int layer;
        int direction_index;
        int state_index;
        int64_t size;
        std::optional<size_t> initial; // its entry among the weights
        std::vector<float> rows{};
    };

    explicit LoweredExecutor(const LoweredChain &chain);

    void reserve(int64_t steps, int64_t batch) override;
    void reserve_for(const Call &call) override;
    void use_thread_pool(const ThreadPool &pool) override { executor_->use_thread_pool(pool); }
    void use_profile(Profile *profile) override { executor_->use_profile(profile); }
    void use_scratch(std::span<std::byte> memory) override;
    void reset_states(Range rows) override;
    void read_state(const StateRows &which, OutputRows data) const override;
    void write_state(const StateRows &which, InputRows data) override;
    void run(const Call &call) override;
    std::unique_ptr<Trainer> create_trainer() override;
    int64_t bytes() const override;
    bool always_runs_alone() const override { return executor_->always_runs_alone(); }
    int last_threads() const override { return executor_->last_threads(); }
    std::string describe_last_run() const override { return concat("threads:", last_threads()); }

    // The rest is for its trainer. A run is these three, with the current program between.
    void take_shapes(const Call &call, bool drops_out);
    void load(const Call &call, const Dropout &dropout);
    void store(const Call &call);

    const LoweredChain &chain;
    std::vector<HeldState> states;
    std::vector<const graph::PortValue *> inputs;

private:
    // Sizes that have their programs, for real time. A smaller call is padded to the next of them.
    struct Reserved {
        int64_t steps;
        int64_t batch;
        bool has_masks;
        std::vector<graph::PortValue> inputs{};
    };

    void add_reserved(Reserved sizes);
    void use(const Reserved &sizes, Result result);
    void take_shapes(int64_t steps, int64_t batch, bool has_masks, bool drops_out);
    int64_t own_batch() const { return inputs[graph::chain_sequence]->shape[1]; }
    HeldState &state_of(const StateRows &which);
    std::span<float> numbers_of(size_t input) const;
    void load_sequence(const Call &call);
    void load_dropout(const Call &call, const Dropout &dropout);

    std::vector<PortMemory> memories_;
    std::vector<Reserved> reserved_; // from the largest down
    std::unique_ptr<GraphExecutor> executor_;

public:
    RecentPrograms programs;
};

// What the program of a call depends on beside its inputs' shapes.
inline int32_t steps_flag_of(Result result) {
    return result == Result::last_step     ? RNN_LAST_STEP
           : result == Result::final_state ? RNN_FINAL_STATE
                                           : 0;
}

// A program's dense [steps, batch, width].
struct OwnRows {
    float *data;
    int64_t batch;
};

// Between those and a caller's array, wherever it lies. Both give zeros where the call has no
// output, or else no input.
void read_rows(InputRows from, const Call &call, Result result, int64_t width, OwnRows to);
void write_rows(OwnRows from, const Call &call, Result result, int64_t width, OutputRows to);

} // namespace rnnc
