// What an engine provides. It compiles a model's whole program, and runs all of it in one call, so
// that it can overlap layers and keep data on its device. It checks no call: Plan and Session have
// done that.
#pragma once

#include "base/sizes.hpp"
#include "model/model.hpp"
#include "os/environment.hpp"
#include "runtime/options.hpp"
#include "runtime/profile.hpp"
#include "runtime/tensor.hpp"

#include <memory>

namespace rnnc {

enum class Result { every_step, last_step, final_state };

struct Call {
    int64_t steps = 0;
    int64_t batch = 0;
    bool batch_first = false;
    Result result = Result::every_step;
    InputRows input{};                // [steps, batch, input size], or tokens that are on a device
    const int32_t *tokens = nullptr;  // [steps, batch]
    const float *attention = nullptr; // [steps, batch], if a cell takes it
    const int32_t *lengths = nullptr; // [batch]; null if every row has all the steps
    OutputRows output{};              // [steps, batch, output size] or [batch, output size]
    OutputRows scores{}; // likewise, before the last layer's softmax; absent unless wanted

    // Where a step of a row lies in the caller's arrays, counted in rows of their width.
    int64_t index_of(int64_t step, int64_t row) const {
        return batch_first ? row * steps + step : step * batch + row;
    }
    int64_t length_of(int64_t row) const { return lengths != nullptr ? lengths[row] : steps; }
    int64_t output_steps() const { return result == Result::every_step ? steps : 1; }
};

// What decides which of a program's instructions run.
struct Occasion {
    bool calls_for(When when) const {
        switch (when) {
        case When::always: return true;
        case When::last_step: return result == Result::last_step;
        case When::final_state: return result == Result::final_state;
        case When::with_scores: return has_scores;
        case When::with_dropout: return has_dropout;
        case When::with_input_gradient: return wants_input_gradient;
        case When::from_initial_weights: return reaches_initial_weights;
        }
        return false;
    }

    Result result;
    bool has_scores = false;
    bool has_dropout = false;
    bool wants_input_gradient = false;
    bool reaches_initial_weights = false;
};

// Some rows of one state.
struct StateRows {
    int layer;
    int direction_index;
    int state_index;
    Range rows;
    int64_t first_in_data = 0;
};

// The arguments of rnn_session_set_thread_pool.
struct ThreadPool {
    rnn_pool_function run = nullptr;
    void *context = nullptr;
    int threads = 0;
};

[[noreturn]] inline void fail_for_device(const char *feature) {
    fail(RNN_UNSUPPORTED, "only a CPU plan takes the caller's ", feature);
}

class GraphKernels;
class Trainer;
class TrainedWeights;

// A session's states and scratch.
class Executor {
public:
    virtual ~Executor() = default;

    // Both keep the states. Running and the states' members stay within what these provide.
    virtual void reserve(int64_t steps, int64_t batch) = 0;
    // The same for this call alone, which may need less since it has its lengths.
    virtual void reserve_for(const Call &call) { reserve(call.steps, call.batch); }
    virtual void reserve_states(int64_t batch) { reserve(0, batch); }

    virtual void use_thread_pool(const ThreadPool & /*pool*/) { fail_for_device("thread pool"); }
    virtual void use_profile(Profile * /*profile*/) {}
    // Or with no data, its own. What was reserved must then be reserved again.
    virtual void use_scratch(std::span<std::byte> /*memory*/) { fail_for_device("scratch"); }
    virtual std::span<const std::byte> callers_scratch() const { return {}; }

    virtual void reset_states(Range rows) = 0;
    virtual void read_state(const StateRows &which, OutputRows data) const = 0;
    virtual void write_state(const StateRows &which, InputRows data) = 0;

    // Continues from the states of rows [0, batch).
    virtual void run(const Call &call) = 0;
    // Waits for whatever the caller has put on a queue that it shares with us.
    virtual void wait_for_caller() const {}
    // For a training executable. It works on this executor's states.
    virtual std::unique_ptr<Trainer> create_trainer() = 0;

    virtual int64_t bytes() const = 0;
    virtual bool always_runs_alone() const { return false; }
    virtual int last_threads() const = 0;
    virtual std::string describe_last_run() const = 0;
};

// A model packed and compiled. Running changes nothing in it, so many executors may share it.
class Executable {
public:
    virtual ~Executable() = default;

    virtual std::unique_ptr<Executor> create_executor() const = 0;
    // Null unless it was compiled for training.
    virtual TrainedWeights *trained_weights() = 0;

    virtual Isa isa() const = 0;
    virtual Precision precision_of(int64_t layer) const = 0;
    virtual int threads() const = 0;
    virtual int64_t bytes() const = 0;
    virtual int64_t scratch_bytes(int64_t /*steps*/, int64_t /*batch*/) const {
        fail_for_device("scratch");
    }
    virtual std::string describe(const Structure &structure) const = 0;
    // For RNN_VERBOSE.
    virtual const char *kernel_name() const = 0;
};

class Engine {
public:
    virtual ~Engine() = default;

    // The program is the model's. An engine refuses one that it cannot run. In static int8 the
    // model is rounded(), and so has all its scales.
    virtual std::unique_ptr<Executable> compile(const Model &model, const Program &program,
                                                Precision precision,
                                                const Options &options) const = 0;

    // For a model's graph. Its recurrent nodes come to compile() as models of one layer.
    virtual std::unique_ptr<GraphKernels> create_graph_kernels(Precision precision,
                                                               const Options &options) const = 0;

    // For a dense array, filled with zero bits. Null on an engine that works in the host's memory.
    virtual std::shared_ptr<const DeviceMemory> allocate(const Tensor & /*tensor*/) const {
        return nullptr;
    }
    virtual bool reaches(const DeviceMemory & /*memory*/) const { return false; }
    void check_reaches(const char *name, const Tensor &tensor) const {
        if (tensor.device() != nullptr && !reaches(*tensor.device()))
            fail(RNN_INVALID_ARGUMENT, name,
                 " is in the memory of another engine than the plan's; copy it with "
                 "rnn_tensor_copy");
    }

    virtual int64_t query(int32_t key) const = 0;
    virtual const std::string &description() const = 0;

    const Verbosity verbosity = verbosity_from_environment();
};

} // namespace rnnc
