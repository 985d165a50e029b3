// The rules of a session, the same on every engine: what a call must look like, when the batch
// size is fixed, and when a state would be lost. Everything is checked and allocated before
// anything is changed.
#pragma once

#include "runtime/generator.hpp"
#include "runtime/ports.hpp"
#include "runtime/training.hpp"

namespace rnnc {

class StreamPorts;

// The arguments of rnn_execute and rnn_execute_tokens.
struct Request {
    int64_t steps;
    int64_t batch;
    std::span<const float> input;
    std::optional<std::span<const int32_t>> tokens;
    std::span<float> output;
    int32_t flags;
};

class Session {
public:
    explicit Session(const std::shared_ptr<const Plan> &plan)
        : Session(plan, plan->is_chain() ? plan->executable().create_executor() : nullptr) {}
    // With an executor of the plan's executable.
    Session(std::shared_ptr<const Plan> plan, std::unique_ptr<Executor> executor);
    Session(const Session &) = delete;
    Session &operator=(const Session &) = delete;

    const Plan &plan() const { return *plan_; }
    // Refused unless the plan is a chain, as is all that needs its layers.
    Executor &executor() const {
        if (!executor_) fail_no_chain(plan_->ports());
        return *executor_;
    }

    Ports &ports() const { return *ports_; }
    void prepare_ports() { ports_->prepare(*this); }
    void run_ports(int32_t flags);

    void reserve(int64_t max_steps, int64_t max_batch);
    void set_thread_pool(const ThreadPool &pool);
    void set_scratch(std::span<std::byte> memory) { executor().use_scratch(memory); }
    void reset(int64_t batch);
    void reset_row(int64_t row);

    // Of one row, or else of the whole batch.
    void set_state(int layer, State state, std::optional<int64_t> row, InputRows data,
                   int64_t count);
    void get_state(int layer, State state, std::optional<int64_t> row, OutputRows data,
                   int64_t count) const;
    // Refuses an array that is not [directions, some rows, the state's size].
    void check_state_tensor(int layer, State state, const Tensor &tensor) const;

    // Of one row, or else of the whole session. These are in saved_state.cpp.
    int64_t state_bytes(std::optional<int64_t> row);
    void save_state(std::optional<int64_t> row, std::span<std::byte> bytes);
    void restore_state(std::optional<int64_t> row, std::span<const std::byte> bytes);
    // The same without their frame and its checks, for bytes that never leave the session.
    void take_states(std::optional<int64_t> row, std::vector<std::byte> &bytes);
    void put_states(std::optional<int64_t> row, std::span<const std::byte> bytes);

    // Null where no row is shorter than the steps.
    const int32_t *checked_lengths(int64_t steps, int64_t batch) const;
    void set_lengths(std::span<const int32_t> lengths);
    void set_attention(std::span<const float> attention);

    void execute(const Request &request);
    void execute(const Tensor &input, const Tensor &output, int32_t flags);

    Generator &generator() { return generator_; }

    // Refused unless the plan is for training.
    Training &training();
    const Training &training() const;

    const std::string &take_profile();
    int64_t query(int32_t key) const;
    int64_t query_output(std::string_view name, int32_t key) const;

private:
    enum class StatesFrom { reset, setter, call };

    void reset_states(int64_t batch);
    Range checked_row(int64_t row) const;
    // For a call on one row of all the states. Those whose rows are open take the others'.
    void checked_row_of_all(int64_t row);
    void transfer(StateArchive &archive, std::optional<int64_t> row);
    void transfer_chain(StateArchive &archive, std::optional<int64_t> row);
    void transfer_layer(StateArchive &archive, int index, State state, Range rows);
    // Null unless the plan is a stream, and no chain.
    StreamPorts *stream() const;
    void execute_stream(const Request &request);
    void execute_stream(const Tensor &input, const Tensor &output, int32_t flags);
    // A copy, for a call whose output is in the same place.
    const float *staged(const Tensor &input);
    Range checked_state_rows(int layer, State state, std::optional<int64_t> row,
                             int64_t count) const;
    Call checked_sizes(int64_t steps, int64_t batch, int32_t flags) const;
    int32_t with_model_flags(int32_t flags) const;
    Result checked_result(int32_t flags) const;
    void check_buffers(const Request &request, Result result) const;
    void check_tokens(const Call &call) const;
    void check_continuity(int64_t batch, int32_t flags) const;
    // The call has its sizes and its own arrays, and they are right.
    void run(Call &call, int32_t flags);
    void report(const Call &call, int32_t flags, bool recorded, double milliseconds) const;

    std::shared_ptr<const Plan> plan_;
    std::unique_ptr<Profile> profile_; // null unless the plan asks for one
    std::unique_ptr<Executor> executor_;
    std::unique_ptr<Training> training_;
    std::unique_ptr<Ports> ports_;
    Generator generator_{*this};
    // Copied from the plan, since every call needs them.
    int64_t input_size_;
    int64_t output_size_;
    int64_t vocabulary_size_;
    bool uses_attention_;
    bool verbose_;

    int64_t batch_ = 0; // while it is 0, the executor's row 0 holds the initial state
    StatesFrom states_from_ = StatesFrom::reset;
    // A chain with a step axis has its layers' states, and its ports'. A stream stays with one.
    bool has_streamed_layers_ = false;
    bool has_streamed_ports_ = false;
    std::vector<int32_t> lengths_;
    std::vector<float> attention_;
    std::vector<float> staging_;
};

// Finds the scale and shift of static int8's data, by running sample input in f32.
// The codes just cover every number that a product read, or a hidden state held. Zero has a code.
Coding calibrate(const Model &model, const std::shared_ptr<const Engine> &engine,
                 const Tensor &input, ElementType type);

} // namespace rnnc
