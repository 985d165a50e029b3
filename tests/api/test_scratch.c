/* Scratch memory that the caller supplies. It holds NaN, and ends at an unmapped page. */
#include "lesson.h"

typedef struct {
    void *memory;
    int64_t bytes;
} Scratch;

static Scratch scratch_for(const rnn_plan *plan, int steps, int batch) {
    const int64_t bytes = QUERY(rnn_plan_get_scratch_bytes, plan, steps, batch);
    return (Scratch){guarded_allocate(bytes / (int64_t)sizeof(float)), bytes};
}

static void poison(Scratch scratch) { memset(scratch.memory, 0xFF, scratch.bytes); }
static void free_scratch(Scratch scratch) {
    guarded_free(scratch.memory, scratch.bytes / (int64_t)sizeof(float));
}

static int random_flags(void) {
    const int results[] = {0, 0, RNN_LAST_STEP, RNN_FINAL_STATE};
    return random_below(8) | results[random_below(COUNT(results))];
}

/* Two sessions that take turns in one scratch must give the bits of one that has its own. */
static void check_calls(const Network *network, rnn_plan *plan, bool trains) {
    const int most_steps = 1 + random_below(random_below(4) ? 6 : 120);
    const int most_rows = 1 + random_below(most_steps > 6 || random_below(4) ? 8 : 120);
    const Scratch scratch = scratch_for(plan, most_steps, most_rows);
    rnn_session *sessions[] = {session_on(plan), session_on(plan), session_on(plan)};
    for (int at = 0; at < 2; at++)
        OK(rnn_session_set_scratch(sessions[at], scratch.memory, scratch.bytes));
    for (int call = 0; call < 4; call++) {
        Lesson lesson =
            create_lesson(network, call == 1 ? most_steps : 1 + random_below(most_steps),
                          call == 1 ? most_rows : 1 + random_below(most_rows), random_flags());
        rnn_session *session = sessions[call % 2];
        poison(scratch);
        float *results[4] = {run_forward(&lesson, session), run_forward(&lesson, sessions[2])};
        assert_memory_equal(results[0], results[1], output_count(&lesson) * sizeof(float));
        if (trains) {
            poison(scratch);
            results[2] = run_backward(&lesson, session, NULL, 0);
            results[3] = run_backward(&lesson, sessions[2], NULL, 0);
            assert_memory_equal(results[2], results[3], lesson.gradient_count * sizeof(float));
        }
        for (int at = 0; at < COUNT(results); at++) free(results[at]);
        free_lesson(&lesson);
    }
    for (int at = 0; at < COUNT(sessions); at++) rnn_session_destroy(sessions[at]);
    free_scratch(scratch);
}

TEST(the_size_that_is_asked_is_enough_and_what_it_holds_does_not_matter) {
    FOR_EACH_SEED(seed, 90) {
        seed_random(seed);
        const Purpose purpose = seed % 2 ? INFERENCE : TRAINING + seed / 2 % 2;
        const int precision = RNN_F32 + random_below(purpose == INFERENCE ? 6 : 3);
        const int isa = RNN_ISA_PORTABLE + random_below(widest_isa() - RNN_ISA_PORTABLE + 1);
        Network network = random_network(seed % 3 == 0);
        rnn_model *model = build_model_in(precision, &network);
        rnn_plan *plan = create_plan_for(purpose, model, isa, 1 + random_below(3));
        check_calls(&network, plan, purpose != INFERENCE);
        rnn_plan_destroy(plan);
        rnn_model_destroy(model);
        free_network(&network);
    }
}

TEST(too_little_is_refused_and_the_state_is_kept) {
    Network network = {.inputs = 3};
    remove_weights(add_recurrent(&network, RNN_CELL_LBR_GRU, 50, 0, RNN_REVERSE), RNN_INPUT_BIAS);
    remove_weights(network.layers, RNN_HIDDEN_BIAS);
    rnn_model *model = build_model(&network);
    rnn_plan *plan = create_plan(model, RNN_ISA_BEST, 1);
    const Scratch scratch = scratch_for(plan, 2, 3);
    Trial trial = {&network, session_on(plan), 0, NULL};
    OK(rnn_session_set_scratch(trial.session, scratch.memory, scratch.bytes));
    check_call(&trial, 2, 3, 0, NULL);
    const int64_t without_scratch = QUERY(rnn_session_query, trial.session, RNN_SESSION_BYTES);

    static float input[40 * 3 * 3];
    static float output[40 * 3 * 50];
    REFUSED(rnn_execute(trial.session, 40, 3, input, COUNT(input), output, COUNT(output), 0),
            RNN_INVALID_STATE, "bytes of scratch", "rnn_session_set_scratch");
    REFUSED(rnn_session_reserve(trial.session, 40, 3), RNN_INVALID_STATE, "bytes of scratch");
    REFUSED(rnn_session_set_scratch(trial.session, NULL, 1), RNN_INVALID_ARGUMENT, "NULL");
    REFUSED(rnn_execute(trial.session, 1, 3, scratch.memory, 9, output, 150, 0),
            RNN_INVALID_ARGUMENT, "overlaps", "rnn_session_set_scratch");
    rnn_tensor *tensors[] = {wrap(RNN_TYPE_F32, input, 1, 3, 3),
                             wrap(RNN_TYPE_F32, scratch.memory, 1, 3, 50)};
    REFUSED(rnn_execute_tensors(trial.session, tensors[0], tensors[1], 0), RNN_INVALID_ARGUMENT,
            "overlaps");
    for (int at = 0; at < COUNT(tensors); at++) rnn_tensor_destroy(tensors[at]);
    check_call(&trial, 2, 3, RNN_CONTINUE, NULL);

    OK(rnn_session_set_scratch(trial.session, NULL, 0));
    free_scratch(scratch);
    check_call(&trial, 1, 3, RNN_CONTINUE, NULL);
    check_call(&trial, 40, 3, RNN_CONTINUE, NULL);
    assert_true(QUERY(rnn_session_query, trial.session, RNN_SESSION_BYTES) > without_scratch);
    end_trial(&trial);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    free_network(&network);
}

TEST(a_device_takes_neither_scratch_nor_a_pool) {
    Network network = {.inputs = 3};
    add_recurrent(&network, RNN_CELL_LSTM, 4, 0, RNN_FORWARD);
    rnn_model *model = build_model(&network);
    rnn_plan *plan = create_plan(model, RNN_ISA_BEST, 0);
    rnn_session *session = session_on(plan);
    int64_t bytes = 0;
    REFUSED(rnn_plan_get_scratch_bytes(plan, 1, 1, &bytes), RNN_UNSUPPORTED, "CPU");
    REFUSED(rnn_session_set_scratch(session, &bytes, sizeof bytes), RNN_UNSUPPORTED, "CPU");
    REFUSED(rnn_session_set_thread_pool(session, NULL, NULL, 0), RNN_UNSUPPORTED, "CPU");
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    free_network(&network);
}

TEST(scratch_follows_the_valid_steps_and_not_the_padding) {
    enum { STEPS = 2000, ROWS = 200, UNITS = 16 };
    Network network = {.inputs = 1};
    add_recurrent(&network, RNN_CELL_GRU, UNITS, 0, RNN_BIDIRECTIONAL_CONCAT);
    add_dense(&network, 2, RNN_IDENTITY);
    Trial trial = start_trial(&network, RNN_ISA_BEST, 2);
    int32_t lengths[ROWS];
    for (int row = 0; row < ROWS; row++) lengths[row] = row == 77 ? STEPS : row % 5;
    check_call(&trial, STEPS, ROWS, RNN_USE_LENGTHS, lengths);
    check_call(&trial, STEPS, ROWS, RNN_USE_LENGTHS | RNN_FINAL_STATE, lengths);
    const int64_t valid_bytes = (STEPS + 2L * ROWS) * 2 * UNITS * sizeof(float);
    assert_true(QUERY(rnn_session_query, trial.session, RNN_SESSION_BYTES) < 10 * valid_bytes);
    for (int row = 0; row < ROWS; row++) lengths[row] = 100;
    check_call(&trial, STEPS, ROWS, RNN_USE_LENGTHS, lengths);
    end_trial(&trial);
    free_network(&network);
}

int main(void) {
    const struct CMUnitTest on_the_cpu[] = {
        cmocka_unit_test(the_size_that_is_asked_is_enough_and_what_it_holds_does_not_matter),
        cmocka_unit_test(too_little_is_refused_and_the_state_is_kept),
        cmocka_unit_test(scratch_follows_the_valid_steps_and_not_the_padding),
    };
    const struct CMUnitTest on_a_device[] = {
        cmocka_unit_test(a_device_takes_neither_scratch_nor_a_pool),
    };
    return on_opencl() ? cmocka_run_group_tests(on_a_device, NULL, NULL)
                       : cmocka_run_group_tests(on_the_cpu, NULL, NULL);
}
