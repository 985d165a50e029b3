#include "exercise.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

namespace {

// With larger ones, the fuzzer would spend its time on arithmetic.
constexpr int64_t most_input_elements = 4096;
constexpr int64_t most_parameters = 1 << 16;
constexpr int64_t most_session_bytes = 1 << 22;

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle *)>;

template <class Query, class... Arguments>
int64_t ask(Query query, Arguments... arguments) {
    int64_t value = 0;
    require(query(arguments..., &value) == RNN_OK);
    return value;
}

const char *port_name(const rnn_model *model, int32_t side, int64_t index) {
    const char *name = nullptr;
    require(rnn_model_get_port_name(model, side, index, &name) == RNN_OK);
    return name;
}

// Every size that the model leaves open is `open`, and every integer is less than that.
bool bind_input(rnn_engine *engine, const rnn_model *model, rnn_session *session, int64_t index,
                int64_t open) {
    int64_t type = 0;
    if (!succeeds(rnn_model_query_port(model, RNN_INPUT_PORT, index, RNN_PORT_TYPE, &type)))
        return false;
    const int64_t rank = ask(rnn_model_query_port, model, RNN_INPUT_PORT, index, RNN_PORT_RANK);
    std::vector<int64_t> shape(rank != -1 ? rank : open, -1);
    if (rank != -1)
        require(rnn_model_get_port_shape(model, RNN_INPUT_PORT, index, shape.data(), rank) ==
                RNN_OK);
    std::ranges::replace(shape, -1, open);
    int64_t count = 1;
    for (const int64_t size : shape)
        count = std::min(count * std::min(size, most_input_elements + 1), most_input_elements + 1);
    if (count > most_input_elements) return false;

    const bool is_floating = type < RNN_TYPE_U8;
    rnn_tensor *made = nullptr;
    if (!succeeds(rnn_tensor_create(engine, is_floating ? RNN_TYPE_F32 : static_cast<int32_t>(type),
                                    shape.data(), std::ssize(shape), &made)))
        return false;
    const Owned<rnn_tensor> tensor(made, rnn_tensor_destroy);
    void *data = nullptr;
    require(rnn_tensor_get_data(made, &data) == RNN_OK);
    const int64_t bytes = type == RNN_TYPE_S64   ? 8
                          : type == RNN_TYPE_S32 ? 4
                          : type == RNN_TYPE_S16 ? 2
                                                 : 1;
    for (int64_t at = 0; at < count; ++at) {
        if (is_floating)
            static_cast<float *>(data)[at] = static_cast<float>(at % 7 - 2) / 2;
        else
            static_cast<char *>(data)[at * bytes] = static_cast<char>((at + 1) % open);
    }
    return succeeds(rnn_session_bind_input(session, port_name(model, RNN_INPUT_PORT, index), made));
}

void run(rnn_engine *engine, const rnn_model *model, rnn_session *session, int64_t open) {
    for (int64_t index = 0; index < ask(rnn_model_get_port_count, model, RNN_INPUT_PORT); ++index)
        if (!bind_input(engine, model, session, index, open)) return;
    if (!succeeds(rnn_session_prepare(session)) ||
        ask(rnn_session_query, session, RNN_SESSION_BYTES) > most_session_bytes ||
        !succeeds(rnn_session_run(session, 0)))
        return;
    for (int64_t index = 0; index < ask(rnn_model_get_port_count, model, RNN_OUTPUT_PORT);
         ++index) {
        rnn_tensor *copy = nullptr;
        succeeds(rnn_session_copy_output(session, port_name(model, RNN_OUTPUT_PORT, index), &copy));
        rnn_tensor_destroy(copy);
    }
    int64_t count = 0;
    if (!succeeds(rnn_session_get_saved_bytes(session, RNN_ALL_ROWS, &count))) return;
    std::vector<char> state(count);
    require(rnn_session_save_state(session, RNN_ALL_ROWS, state.data(), count) == RNN_OK);
    succeeds(rnn_session_run(session, RNN_CONTINUE | (open % 2 != 0 ? 0 : RNN_FLUSH)));
    succeeds(rnn_session_restore_state(session, RNN_ALL_ROWS, state.data(), count));
    require(rnn_session_reset(session, 0) == RNN_OK);
}

void plan_and_run(const rnn_model *model, int32_t isa) {
    static rnn_engine *engine = nullptr;
    static rnn_options *options = nullptr;
    if (engine == nullptr)
        require(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine) == RNN_OK &&
                rnn_options_create(&options) == RNN_OK &&
                rnn_options_set(options, RNN_OPTION_THREADS, 1) == RNN_OK &&
                rnn_options_set(options, RNN_OPTION_MAX_DELAY, 64) == RNN_OK);
    require(rnn_options_set(options, RNN_OPTION_MAX_ISA, isa) == RNN_OK);
    rnn_plan *plan = nullptr;
    const rnn_status status = rnn_plan_create(engine, model, options, &plan);
    // A model that loads is complete, unless it is a graph without an output or a row axis.
    require(status != RNN_INVALID_STATE ||
            ask(rnn_model_get_port_count, model, RNN_OUTPUT_PORT) == 0 ||
            std::strstr(rnn_last_error(), "row axis too") != nullptr);
    if (!succeeds(status)) return;
    rnn_session *session = nullptr;
    if (succeeds(rnn_session_create(plan, &session)))
        for (const int64_t open : {1, 3, 4}) run(engine, model, session, open);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
}

} // namespace

void exercise(rnn_model *loaded, size_t choice) {
    const Owned<rnn_model> model(loaded, rnn_model_destroy);
    if (ask(rnn_model_query, loaded, RNN_MODEL_PARAMETER_COUNT) > most_parameters) return;
    // The sanitizers see only into portable kernels, but the generator needs its turn too.
    const int32_t isa = choice % 2 == 0 ? RNN_ISA_PORTABLE : RNN_ISA_BEST;
    plan_and_run(loaded, isa);
    if (ask(rnn_model_get_port_count, loaded, RNN_INPUT_PORT) != 0 &&
        succeeds(rnn_model_set_step_axis(loaded, port_name(loaded, RNN_INPUT_PORT, 0),
                                         static_cast<int32_t>(choice / 2 % 3))))
        plan_and_run(loaded, isa);
}
