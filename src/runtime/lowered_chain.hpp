// A chain whose layers run as a graph's programs do: lowered for the sizes of each call, on any
// engine's graph kernels. That serves the cells that only have equations, and trains those that
// have no backward step. To a session it is an executable like any other.
#pragma once

#include "graph/chain_lowering.hpp"
#include "runtime/host_weights.hpp"
#include "runtime/port_memory.hpp"
#include "runtime/recent_programs.hpp"

#include <mutex>

namespace rnnc {

bool must_be_lowered(const Structure &structure, bool for_training);

class LoweredChain final : public Executable {
public:
    LoweredChain(const Engine &engine, const Model &model, Precision precision, Options options);

    std::unique_ptr<Executor> create_executor() const override;
    TrainedWeights *trained_weights() override { return trained_.get(); }
    Isa isa() const override { return kernels_->isa(); }
    Precision precision_of(int64_t layer) const override;
    int threads() const override { return kernels_->threads(); }
    int64_t bytes() const override;
    int64_t scratch_bytes(int64_t steps, int64_t batch) const override;
    std::string describe(const Structure &structure) const override;
    const char *kernel_name() const override;

    // Any thread may use the rest.
    bool is_trained() const { return trained_ != nullptr; }
    graph::Passes lower(std::span<const graph::PortValue> inputs, int32_t steps_flag,
                        const graph::Wishes *wishes) const;
    const Model &design() const { return design_; }
    const WeightTable &table() const { return table_; }
    std::span<const float> weights(size_t entry) const {
        return blocks_[entry]->elements<const float>();
    }
    GraphKernels &kernels() const { return *kernels_; }

    const Engine &engine;

private:
    Model design_; // without its weights' values
    WeightTable table_;
    Precision precision_;
    graph::PlanChoices choices_;
    std::unique_ptr<HostWeights> trained_;
    bool recomputes_;
    std::vector<std::shared_ptr<graph::Block>> blocks_;
    std::unique_ptr<GraphKernels> kernels_;
    mutable std::mutex mutex_;
};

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
