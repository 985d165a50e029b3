// The entry points for sessions.
#include "api/barrier.hpp"
#include "api/handles.hpp"
#include "model/constants.hpp"

using namespace rnnc;

namespace {

bool is_gradient(int32_t which) {
    return which >= RNN_FINAL_HIDDEN_GRADIENT && which <= RNN_INITIAL_CELL_GRADIENT;
}

// Without check_constant's search, since streaming callers come here on every frame.
State as_state(int32_t which) {
    if (which == RNN_HIDDEN) return State::hidden;
    if (which == RNN_CELL) return State::cell;
    fail(RNN_INVALID_ARGUMENT, "which is ",
         constant_name(check_constant(Family::state, "which", which)),
         ", which is read and set for a whole batch, not by row");
}

State state_of(int32_t which) {
    return is_gradient(which) ? StateGradient(which).state : as_state(which);
}

std::optional<int64_t> row_or_all(int64_t row) {
    return row != RNN_ALL_ROWS ? std::optional(row) : std::nullopt;
}

} // namespace

rnn_status rnn_session_create(rnn_plan *plan, rnn_session **session) {
    return create(session, "session", [&] { return Session(required(plan, "plan").plan); });
}

rnn_status rnn_session_reserve(rnn_session *session, int64_t max_steps, int64_t max_batch) {
    return guarded([&] { Exclusive(session)->reserve(max_steps, max_batch); });
}

rnn_status rnn_session_set_thread_pool(rnn_session *session, rnn_pool_function pool, void *context,
                                       int32_t threads) {
    return guarded([&] { Exclusive(session)->set_thread_pool({pool, context, threads}); });
}

rnn_status rnn_session_set_scratch(rnn_session *session, void *memory, int64_t byte_count) {
    return guarded([&] {
        Exclusive(session)->set_scratch(
            buffer(static_cast<std::byte *>(memory), "memory", byte_count, "byte_count"));
    });
}

rnn_status rnn_session_reset(rnn_session *session, int64_t batch) {
    return guarded([&] { Exclusive(session)->reset(batch); });
}

rnn_status rnn_session_query(const rnn_session *session, int32_t key, int64_t *value) {
    return guarded([&] { required(value, "value") = Exclusive(session)->query(key); });
}

rnn_status rnn_session_take_profile(rnn_session *session, const char **table) {
    return guarded([&] {
        const char *&result = required(table, "table");
        result = Exclusive(session)->take_profile().c_str();
    });
}

void rnn_session_destroy(rnn_session *session) { delete session; }

rnn_status rnn_session_set_state(rnn_session *session, int32_t layer, int32_t which,
                                 const float *data, int64_t count) {
    return guarded([&] {
        const Exclusive held(session);
        const std::span values = buffer(data, "data", count, "count");
        if (is_gradient(which))
            return held->training().set_state_gradient(layer, StateGradient(which), values);
        held->set_state(layer, as_state(which), std::nullopt, data, count);
    });
}

rnn_status rnn_session_get_state(const rnn_session *session, int32_t layer, int32_t which,
                                 float *data, int64_t count) {
    return guarded([&] {
        const Exclusive held(session);
        const std::span values = buffer(data, "data", count, "count");
        if (is_gradient(which))
            return held->training().get_state_gradient(layer, StateGradient(which), values);
        held->get_state(layer, as_state(which), std::nullopt, data, count);
    });
}

rnn_status rnn_session_set_state_tensor(rnn_session *session, int32_t layer, int32_t which,
                                        const rnn_tensor *state) {
    return guarded([&] {
        const Exclusive held(session);
        const Tensor &numbers = required(state, "state").held;
        held->check_state_tensor(layer, state_of(which), numbers);
        if (is_gradient(which))
            return held->training().set_state_gradient(layer, StateGradient(which),
                                                       numbers.read_all());
        held->set_state(layer, as_state(which), std::nullopt, InputRows(numbers), numbers.count());
    });
}

rnn_status rnn_session_get_state_tensor(const rnn_session *session, int32_t layer, int32_t which,
                                        rnn_tensor *state) {
    return guarded([&] {
        const Exclusive held(session);
        const Tensor &numbers = required(state, "state").held;
        held->check_state_tensor(layer, state_of(which), numbers);
        if (!is_gradient(which)) {
            held->get_state(layer, as_state(which), std::nullopt, OutputRows(numbers),
                            numbers.count());
            return numbers.check_lost_no_nan("state");
        }
        std::vector<float> values(numbers.count());
        held->training().get_state_gradient(layer, StateGradient(which), values);
        numbers.write_all(values);
    });
}

rnn_status rnn_session_set_row_state(rnn_session *session, int32_t layer, int32_t which,
                                     int64_t row, const float *data, int64_t count) {
    return guarded([&] {
        Exclusive(session)->set_state(layer, as_state(which), row,
                                      buffer(data, "data", count, "count").data(), count);
    });
}

rnn_status rnn_session_get_row_state(const rnn_session *session, int32_t layer, int32_t which,
                                     int64_t row, float *data, int64_t count) {
    return guarded([&] {
        Exclusive(session)->get_state(layer, as_state(which), row,
                                      buffer(data, "data", count, "count").data(), count);
    });
}

rnn_status rnn_session_reset_row(rnn_session *session, int64_t row) {
    return guarded([&] { Exclusive(session)->reset_row(row); });
}

rnn_status rnn_session_get_saved_bytes(rnn_session *session, int64_t row, int64_t *byte_count) {
    return guarded([&] {
        required(byte_count, "byte_count") = Exclusive(session)->state_bytes(row_or_all(row));
    });
}

rnn_status rnn_session_save_state(rnn_session *session, int64_t row, void *bytes,
                                  int64_t byte_count) {
    return guarded([&] {
        Exclusive(session)->save_state(row_or_all(row), buffer(static_cast<std::byte *>(bytes),
                                                               "bytes", byte_count, "byte_count"));
    });
}

rnn_status rnn_session_restore_state(rnn_session *session, int64_t row, const void *bytes,
                                     int64_t byte_count) {
    return guarded([&] {
        Exclusive(session)->restore_state(
            row_or_all(row),
            buffer(static_cast<const std::byte *>(bytes), "bytes", byte_count, "byte_count"));
    });
}

rnn_status rnn_session_set_lengths(rnn_session *session, const int32_t *lengths, int64_t count) {
    return guarded(
        [&] { Exclusive(session)->set_lengths(buffer(lengths, "lengths", count, "count")); });
}

rnn_status rnn_session_set_attention(rnn_session *session, const float *attention, int64_t count) {
    return guarded(
        [&] { Exclusive(session)->set_attention(buffer(attention, "attention", count, "count")); });
}

rnn_status rnn_execute(rnn_session *session, int64_t steps, int64_t batch, const float *input,
                       int64_t input_count, float *output, int64_t output_count, int32_t flags) {
    return guarded([&] {
        Exclusive(session)->execute(
            {steps, batch, buffer(input, "input", input_count, "input_count"), std::nullopt,
             buffer(output, "output", output_count, "output_count"), flags});
    });
}

rnn_status rnn_execute_tokens(rnn_session *session, int64_t steps, int64_t batch,
                              const int32_t *tokens, int64_t token_count, float *output,
                              int64_t output_count, int32_t flags) {
    return guarded([&] {
        Exclusive(session)->execute({steps,
                                     batch,
                                     {},
                                     buffer(tokens, "tokens", token_count, "token_count"),
                                     buffer(output, "output", output_count, "output_count"),
                                     flags});
    });
}

rnn_status rnn_execute_tensors(rnn_session *session, const rnn_tensor *input, rnn_tensor *output,
                               int32_t flags) {
    return guarded([&] {
        Exclusive(session)->execute(required(input, "input").held, required(output, "output").held,
                                    flags);
    });
}
