// The library's handles with owners, and the options that every command has for making them.
#pragma once

#include "failure.hpp"

#include <rnn_c.h>

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

inline void check(rnn_status status) {
    if (status != RNN_OK) fail(rnn_last_error());
}

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle *)>;

// create(rnn_session_create, rnn_session_destroy, plan)
template <class Handle, class Create, class... Arguments>
Owned<Handle> create(Create function, void (*destroy)(Handle *), Arguments... arguments) {
    Handle *handle = nullptr;
    check(function(arguments..., &handle));
    return {handle, destroy};
}

// query(rnn_plan_query, plan, RNN_PLAN_ISA)
template <class Function, class Handle, class... Keys>
int64_t query(Function function, const Owned<Handle> &handle, Keys... keys) {
    int64_t value = 0;
    check(function(handle.get(), keys..., &value));
    return value;
}

// The constants of one enumeration by name, from `first` on.
std::map<std::string, int32_t> constants_from(int32_t first);

struct ModelArguments {
    std::string path;
    std::string selection;
};

// "cpu", "opencl", or "opencl:1" for the second device
struct DeviceName {
    DeviceName() = default;
    explicit DeviceName(const std::string &text);

    int32_t kind = RNN_ENGINE_CPU;
    int32_t index = 0;
};

struct PlanArguments {
    int threads = 0;
    int32_t isa = RNN_ISA_BEST;
    bool training = false;
    bool recompute = false;
    int32_t precision = 0; // 0: the model's own
    bool force_precision = false;
    DeviceName device{};
};

Owned<rnn_engine> create_engine(const DeviceName &device);
Owned<rnn_model> load_model(const ModelArguments &arguments);
inline bool is_batch_first(const Owned<rnn_model> &model) {
    return (query(rnn_model_query, model, RNN_MODEL_CALL_FLAGS) & RNN_BATCH_FIRST) != 0;
}
// 0 for every step, RNN_LAST_STEP or RNN_FINAL_STATE.
inline int32_t steps_flag_of(const Owned<rnn_model> &model) {
    return static_cast<int32_t>(query(rnn_model_query, model, RNN_MODEL_CALL_FLAGS)) &
           ~RNN_BATCH_FIRST;
}
// Each entry is KEY=TEXT.
void set_metadata(const Owned<rnn_model> &model, const std::vector<std::string> &entries);
Owned<rnn_plan> create_plan(const Owned<rnn_model> &model, const PlanArguments &arguments);
Owned<rnn_plan> create_plan_on(const Owned<rnn_engine> &engine, const Owned<rnn_model> &model,
                               const PlanArguments &arguments);
Owned<rnn_session> create_session(const Owned<rnn_plan> &plan);
// Refuses --attention for a model that has no use for it, and its absence for one that has.
void check_attention(const Owned<rnn_plan> &plan, bool is_given);

struct CallInput {
    int64_t steps;
    int64_t batch;
    std::span<const float> values;
    std::span<const int32_t> tokens;
    bool has_tokens = !tokens.empty();
};

inline void execute(const Owned<rnn_session> &session, const CallInput &input,
                    std::span<float> output, int32_t flags) {
    const auto &[steps, batch, values, tokens, has_tokens] = input;
    check(!has_tokens
              ? rnn_execute(session.get(), steps, batch, values.data(), std::ssize(values),
                            output.data(), std::ssize(output), flags)
              : rnn_execute_tokens(session.get(), steps, batch, tokens.data(), std::ssize(tokens),
                                   output.data(), std::ssize(output), flags));
}
