/* States, and the calls that a session refuses. */
#include "trial.h"

static Network network;
static Trial trial;
static float input[64];
static float output[64];

/* Layer 0 has [2, rows, 3] hidden and [2, rows, 5] cell states; layer 2 has [1, rows, 4] hidden. */
static int start(void **unused __attribute__((unused))) {
    seed_random(1);
    network = (Network){.inputs = 2};
    Layer *first = add_recurrent(&network, RNN_CELL_LSTM, 5, 3, RNN_BIDIRECTIONAL_CONCAT);
    add_weights(first, RNN_INITIAL_HIDDEN);
    add_weights(first, RNN_INITIAL_CELL);
    add_dense(&network, 3, RNN_RELU);
    add_recurrent(&network, RNN_CELL_GRU, 4, 0, RNN_FORWARD);
    trial = start_trial(&network, RNN_ISA_BEST, 1);
    return 0;
}

static int finish(void **unused __attribute__((unused))) {
    end_trial(&trial);
    free_network(&network);
    return 0;
}

static rnn_status execute(int64_t steps, int64_t batch, int flags) {
    return rnn_execute(trial.session, steps, batch, input, steps * batch * 2, output,
                       steps * batch * 4, flags);
}

TEST(a_new_session_holds_the_initial_state_for_any_batch) {
    for (int batch = 3; batch > 0; batch--) {
        reset_reference(&trial, batch);
        check_states(&trial);
    }
    assert_int_equal(QUERY(rnn_session_query, trial.session, RNN_SESSION_BATCH), 0);
    reset_reference(&trial, 0);
    check_call(&trial, 2, 4, RNN_CONTINUE, NULL);
    assert_int_equal(QUERY(rnn_session_query, trial.session, RNN_SESSION_BATCH), 4);
}

TEST(a_set_state_fixes_the_batch_and_starts_the_next_call) {
    float *cell = random_floats(30, 1);
    OK(rnn_session_set_state(trial.session, 0, RNN_CELL, cell, 30));
    reset_reference(&trial, 3);
    for (int at = 0; at < 30; at++) trial.rows[at / 5 % 3].cell[0][at / 15 * 5 + at % 5] = cell[at];
    check_states(&trial);
    check_call(&trial, 3, 3, RNN_CONTINUE, NULL);
    free(cell);
}

TEST(a_call_that_would_lose_a_set_state_is_refused) {
    OK(rnn_session_set_state(trial.session, 2, RNN_HIDDEN, input, 8));
    REFUSED(execute(1, 2, 0), RNN_INVALID_STATE, "RNN_CONTINUE");
    OK(execute(1, 2, RNN_CONTINUE));
    OK(execute(1, 2, 0));
    OK(rnn_session_set_row_state(trial.session, 2, RNN_HIDDEN, 1, input, 4));
    REFUSED(execute(1, 2, 0), RNN_INVALID_STATE, "RNN_CONTINUE");
    OK(rnn_session_reset(trial.session, 0));
    check_call(&trial, 1, 3, 0, NULL);
}

TEST(wrong_sizes_are_named_and_leave_the_state) {
    REFUSED(rnn_session_set_state(trial.session, 2, RNN_HIDDEN, input, 7), RNN_INVALID_ARGUMENT,
            "count is 7", "whole number of rows");
    check_call(&trial, 2, 3, 0, NULL);
    REFUSED(rnn_session_set_state(trial.session, 2, RNN_HIDDEN, input, 8), RNN_INVALID_ARGUMENT,
            "count is 8", "expected 12");
    REFUSED(rnn_session_get_state(trial.session, 0, RNN_CELL, output, 15), RNN_INVALID_ARGUMENT,
            "count is 15", "expected 30");
    REFUSED(execute(1, 2, RNN_CONTINUE), RNN_INVALID_ARGUMENT, "batch is 2", "needs 3");
    REFUSED(rnn_session_set_state(trial.session, 2, RNN_CELL, input, 12), RNN_INVALID_ARGUMENT,
            "layer 2 (gru) has no cell state");
    REFUSED(rnn_session_set_state(trial.session, 1, RNN_HIDDEN, input, 9), RNN_INVALID_ARGUMENT,
            "layer 1 (dense)");
    REFUSED(rnn_session_set_state(trial.session, 3, RNN_HIDDEN, input, 9), RNN_INVALID_ARGUMENT,
            "layer is 3");
    REFUSED(rnn_session_set_state(trial.session, 2, RNN_FORWARD, input, 12), RNN_INVALID_ARGUMENT,
            "which is 300");
    REFUSED(rnn_session_reset_row(trial.session, 3), RNN_INVALID_ARGUMENT, "row is 3", "3 rows");
    REFUSED(rnn_session_get_row_state(trial.session, 2, RNN_HIDDEN, -1, output, 4),
            RNN_INVALID_ARGUMENT, "row is -1");
    REFUSED(rnn_session_set_row_state(trial.session, 0, RNN_HIDDEN, 0, input, 3),
            RNN_INVALID_ARGUMENT, "expected 6");
    check_call(&trial, 2, 3, RNN_CONTINUE, NULL);
}

TEST(streams_join_leave_and_move_between_rows) {
    REFUSED(rnn_session_reset_row(trial.session, 0), RNN_INVALID_STATE, "rnn_session_reset");
    check_call(&trial, 3, 4, 0, (int32_t[]){1, 3, 0, 2});

    const int states[][3] = {{0, RNN_HIDDEN, 6}, {0, RNN_CELL, 10}, {2, RNN_HIDDEN, 4}};
    for (int at = 0; at < COUNT(states); at++) {
        OK(rnn_session_get_row_state(trial.session, states[at][0], states[at][1], 1, output,
                                     states[at][2]));
        OK(rnn_session_set_row_state(trial.session, states[at][0], states[at][1], 3, output,
                                     states[at][2]));
    }
    OK(rnn_session_reset_row(trial.session, 1));
    free_row_state(&trial.rows[3]);
    trial.rows[3] = trial.rows[1];
    trial.rows[1] = initial_row_state(&network);
    check_states(&trial);
    check_call(&trial, 2, 4, RNN_CONTINUE, NULL);
}

TEST(reserving_keeps_the_state_and_then_nothing_grows) {
    check_call(&trial, 3, 2, 0, NULL);
    OK(rnn_session_reserve(trial.session, 40, 30));
    const int64_t bytes = QUERY(rnn_session_query, trial.session, RNN_SESSION_BYTES);
    check_call(&trial, 40, 2, RNN_CONTINUE, NULL);
    check_ragged_call(&trial, 40, 30, RNN_FINAL_STATE);
    assert_int_equal(QUERY(rnn_session_query, trial.session, RNN_SESSION_BYTES), bytes);
}

TEST(a_reset_restores_the_initial_state) {
    check_call(&trial, 3, 2, 0, NULL);
    OK(rnn_session_reset(trial.session, 5));
    reset_reference(&trial, 5);
    REFUSED(execute(1, 2, RNN_CONTINUE), RNN_INVALID_ARGUMENT, "needs 5");
    check_call(&trial, 1, 5, RNN_CONTINUE, NULL);
}

TEST(bad_calls_are_refused_and_change_nothing) {
    check_call(&trial, 2, 3, 0, NULL);
    rnn_session *session = trial.session;
    REFUSED(rnn_execute(session, 2, 3, input, 11, output, 24, 0), RNN_INVALID_ARGUMENT,
            "input_count is 11", "expected 12");
    REFUSED(rnn_execute(session, 2, 3, input, 12, output, 24, RNN_LAST_STEP), RNN_INVALID_ARGUMENT,
            "output_count is 24", "expected 12");
    REFUSED(rnn_execute(session, 2, 3, NULL, 12, output, 24, 0), RNN_INVALID_ARGUMENT,
            "input is NULL");
    REFUSED(rnn_execute(session, 2, 3, input, 12, input + 11, 24, 0), RNN_INVALID_ARGUMENT,
            "overlaps");
    REFUSED(rnn_execute(NULL, 2, 3, input, 12, output, 24, 0), RNN_INVALID_ARGUMENT,
            "rnn_execute: session is NULL");
    REFUSED(rnn_execute(session, -1, 3, input, 12, output, 24, 0), RNN_INVALID_ARGUMENT,
            "steps is -1");
    REFUSED(rnn_execute(session, 1, 1LL << 31, input, 12, output, 24, 0), RNN_LIMIT_EXCEEDED,
            "batch");
    REFUSED(rnn_execute(session, INT32_MAX, INT32_MAX, input, 12, output, 24, 0),
            RNN_LIMIT_EXCEEDED, "2^48");
    REFUSED(rnn_session_reserve(session, INT32_MAX, INT32_MAX), RNN_LIMIT_EXCEEDED, "2^48");
    REFUSED(rnn_session_reserve(session, 1 << 20, -1), RNN_INVALID_ARGUMENT, "max_batch is -1");
    REFUSED(rnn_execute_tokens(session, 1, 1, (int32_t[]){0}, 1, output, 4, 0),
            RNN_INVALID_ARGUMENT, "no embedding");
    REFUSED(execute(2, 3, 64 | RNN_CONTINUE), RNN_INVALID_ARGUMENT, "64 is no flag");
    REFUSED(execute(1, 3, RNN_LAST_STEP | RNN_FINAL_STATE), RNN_INVALID_ARGUMENT, "both");
    REFUSED(rnn_session_set_attention(session, input, 6), RNN_INVALID_STATE, "no AUGRU");
    check_call(&trial, 2, 3, RNN_CONTINUE, NULL);
}

TEST(lengths_are_checked_against_each_call) {
    REFUSED(execute(2, 2, RNN_USE_LENGTHS), RNN_INVALID_STATE, "batch is 2", "0 lengths");
    OK(rnn_session_set_lengths(trial.session, (int32_t[]){1, 3}, 2));
    REFUSED(rnn_session_set_lengths(trial.session, (int32_t[]){1, -2}, 2), RNN_INVALID_ARGUMENT,
            "lengths[1] is -2");
    REFUSED(execute(2, 2, RNN_USE_LENGTHS), RNN_INVALID_ARGUMENT, "lengths[1] is 3", "steps is 2");
    OK(execute(3, 2, RNN_USE_LENGTHS));
    assert_true(output[8] == 0 && output[12] != 0); /* step 1 of each row */
    check_call(&trial, 2, 2, 0, NULL);
}

TEST(tokens_and_attention_are_checked_against_each_call) {
    Network tagger = {.inputs = 1};
    add_embedding(&tagger, 10, 3);
    add_recurrent(&tagger, RNN_CELL_AUGRU, 2, 0, RNN_FORWARD);
    Trial other = start_trial(&tagger, RNN_ISA_BEST, 1);
    const int32_t tokens[] = {0, 9, 3, 4, 10, -1};
    REFUSED(rnn_execute_tokens(other.session, 2, 2, tokens, 4, output, 8, 0), RNN_INVALID_STATE,
            "4 attention values", "gave 0");
    OK(rnn_session_set_attention(other.session, input, 6));
    REFUSED(rnn_execute_tokens(other.session, 3, 2, tokens, 6, output, 12, 0), RNN_INVALID_ARGUMENT,
            "tokens[4] (step 2, row 0) is 10", "0 to 9");
    REFUSED(rnn_execute_tokens(other.session, 3, 2, tokens, 6, output, 12, RNN_BATCH_FIRST),
            RNN_INVALID_ARGUMENT, "tokens[4] (step 1, row 1)");
    REFUSED(rnn_execute(other.session, 3, 2, input, 6, output, 12, 0), RNN_INVALID_ARGUMENT,
            "rnn_execute_tokens");
    OK(rnn_session_set_lengths(other.session, (int32_t[]){2, 2}, 2));
    OK(rnn_execute_tokens(other.session, 3, 2, tokens, 6, output, 12, RNN_USE_LENGTHS));
    end_trial(&other);
    free_network(&tagger);
}

#define WITH_SESSION(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SESSION(a_new_session_holds_the_initial_state_for_any_batch),
        WITH_SESSION(a_set_state_fixes_the_batch_and_starts_the_next_call),
        WITH_SESSION(a_call_that_would_lose_a_set_state_is_refused),
        WITH_SESSION(wrong_sizes_are_named_and_leave_the_state),
        WITH_SESSION(streams_join_leave_and_move_between_rows),
        WITH_SESSION(reserving_keeps_the_state_and_then_nothing_grows),
        WITH_SESSION(a_reset_restores_the_initial_state),
        WITH_SESSION(bad_calls_are_refused_and_change_nothing),
        WITH_SESSION(lengths_are_checked_against_each_call),
        WITH_SESSION(tokens_and_attention_are_checked_against_each_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
