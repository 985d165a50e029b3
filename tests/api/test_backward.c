/* The rules around rnn_backward: records, accumulation, the ways to read gradients, new weights. */
#include "lesson.h"

#include <pthread.h>
#include <stdatomic.h>

static Network network;
static rnn_model *model;
static rnn_plan *plan;
static rnn_session *session;
static Lesson lesson;
static float *expected;
static float spare[4096];

static int start(void **unused __attribute__((unused))) {
    network = (Network){.inputs = 3};
    Layer *first = add_recurrent(&network, RNN_CELL_LSTM, 5, 4, RNN_BIDIRECTIONAL_CONCAT);
    add_weights(first, RNN_PEEPHOLE_WEIGHTS);
    add_weights(first, RNN_INITIAL_CELL);
    remove_weights(add_recurrent(&network, RNN_CELL_LBR_AUGRU, 6, 0, RNN_FORWARD), RNN_HIDDEN_BIAS);
    add_dense(&network, 2, RNN_TANH);
    model = build_model(&network);
    plan = create_plan_for(TRAINING, model, RNN_ISA_BEST, 1);
    lesson = create_lesson(&network, 4, 3, RNN_USE_LENGTHS);
    rnn_session *other = session_on(plan);
    expected = run_lesson(&lesson, other);
    rnn_session_destroy(other);
    session = session_on(plan);
    return 0;
}

static int finish(void **unused __attribute__((unused))) {
    free(expected);
    free_lesson(&lesson);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    free_network(&network);
    return 0;
}

static void assert_same_and_free(const Lesson *of, float *got, const float *wanted) {
    assert_memory_equal(got, wanted, of->gradient_count * sizeof *got);
    free(got);
}

static rnn_status plain_backward(rnn_session *on) {
    return rnn_backward(on, lesson.output_gradient, output_count(&lesson), NULL, 0, 0);
}

static bool is_weight(const Variable *variable) {
    return variable->key >= RNN_INPUT_WEIGHTS && variable->key <= RNN_INITIAL_CELL;
}

TEST(an_inference_plan_refuses_all_training) {
    rnn_plan *inference = create_plan(model, RNN_ISA_BEST, 1);
    rnn_session *on = session_on(inference);
    rnn_optimizer *optimizer = NULL;
    rnn_record *record = NULL;
    double loss = 0;
    free(run_forward(&lesson, on));
    const char *cure = "RNN_OPTION_TRAINING";
    REFUSED(plain_backward(on), RNN_INVALID_STATE, cure);
    REFUSED(rnn_session_take_record(on, &record), RNN_INVALID_STATE, cure);
    REFUSED(rnn_session_set_dropout(on, 0.5, 0), RNN_INVALID_STATE, cure);
    REFUSED(rnn_session_get_state(on, 1, RNN_INITIAL_HIDDEN_GRADIENT, spare, 18), RNN_INVALID_STATE,
            cure);
    REFUSED(rnn_mean_squared_error(on, spare, 24, spare, 24, NULL, 0, &loss), RNN_INVALID_STATE,
            cure);
    REFUSED(rnn_plan_set_weights(inference, model), RNN_INVALID_STATE, cure);
    REFUSED(rnn_plan_get_weights(inference, model), RNN_INVALID_STATE, cure);
    REFUSED(rnn_optimizer_create(inference, RNN_SGD, &optimizer), RNN_INVALID_STATE, cure);
    assert_int_equal(QUERY(rnn_plan_query, inference, RNN_PLAN_TRAINING), 0);
    assert_int_equal(QUERY(rnn_session_query, on, RNN_SESSION_RECORD_BYTES), 0);
    rnn_session_destroy(on);
    rnn_plan_destroy(inference);
}

TEST(there_is_no_gradient_before_its_calls) {
    REFUSED(plain_backward(session), RNN_INVALID_STATE, "no record");
    Lesson unrecorded = lesson;
    unrecorded.flags |= RNN_NO_RECORD;
    free(run_forward(&unrecorded, session));
    REFUSED(plain_backward(session), RNN_INVALID_STATE, "RNN_NO_RECORD");
    free(run_forward(&lesson, session));
    const char *cure = "call rnn_backward first";
    REFUSED(rnn_session_get_gradient(session, 2, 0, RNN_INPUT_BIAS, RNN_ONNX, spare, 2),
            RNN_INVALID_STATE, cure);
    REFUSED(rnn_session_get_attention_gradient(session, spare, 12), RNN_INVALID_STATE, cure);
    REFUSED(rnn_session_get_state(session, 1, RNN_INITIAL_HIDDEN_GRADIENT, spare, 18),
            RNN_INVALID_STATE, cure);
}

TEST(a_refused_call_leaves_the_record_and_the_gradients) {
    free(run_lesson(&lesson, session));
    const float *dy = lesson.output_gradient;
    REFUSED(rnn_backward(session, dy, 23, NULL, 0, 0), RNN_INVALID_ARGUMENT, "output_count is 23",
            "24");
    REFUSED(rnn_backward(session, dy, 24, spare, 35, 0), RNN_INVALID_ARGUMENT, "input_count is 35",
            "36");
    REFUSED(rnn_backward(session, dy, 24, NULL, 36, 0), RNN_INVALID_ARGUMENT, "input_gradient");
    REFUSED(rnn_backward(session, spare, 24, spare + 23, 36, 0), RNN_INVALID_ARGUMENT, "overlaps");
    REFUSED(rnn_backward(session, dy, 24, NULL, 0, RNN_BATCH_FIRST), RNN_INVALID_ARGUMENT, "flags");
    REFUSED(rnn_execute(session, 1, 1, dy, 2, spare, 2, 0), RNN_INVALID_ARGUMENT, "input_count");
    REFUSED(rnn_session_get_gradient(session, 1, 0, RNN_HIDDEN_BIAS, RNN_ONNX, spare, 18),
            RNN_INVALID_STATE, "never set");
    REFUSED(rnn_session_get_attention_gradient(session, spare, 11), RNN_INVALID_ARGUMENT, "12");
    REFUSED(rnn_session_set_state(session, 1, RNN_INITIAL_HIDDEN_GRADIENT, spare, 18),
            RNN_INVALID_ARGUMENT, "cannot be set");
    REFUSED(rnn_session_set_state(session, 1, RNN_FINAL_CELL_GRADIENT, spare, 18),
            RNN_INVALID_ARGUMENT, "no cell");
    REFUSED(rnn_session_get_state(session, 1, RNN_INITIAL_HIDDEN_GRADIENT, spare, 12),
            RNN_INVALID_ARGUMENT, "3 rows");
    assert_same_and_free(&lesson, run_backward(&lesson, session, NULL, 0), expected);

    OK(rnn_session_set_state(session, 1, RNN_FINAL_HIDDEN_GRADIENT, spare, 12));
    REFUSED(plain_backward(session), RNN_INVALID_STATE, "2 rows", "the record has 3");
}

TEST(a_record_needs_nothing_of_its_call_and_outlasts_unrecorded_ones) {
    free(run_forward(&lesson, session));
    Lesson other = create_lesson(&network, 9, 5, RNN_USE_LENGTHS | RNN_NO_RECORD);
    free(run_forward(&other, session));
    free_lesson(&other);
    for (int round = 0; round < 2; round++)
        assert_same_and_free(&lesson, run_backward(&lesson, session, NULL, 0), expected);
}

TEST(a_final_states_gradient_counts_once) {
    float before[2][18];
    const float ones[18] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    free(run_forward(&lesson, session));
    for (int round = 0; round < 3; round++) {
        if (round == 1) OK(rnn_session_set_state(session, 1, RNN_FINAL_HIDDEN_GRADIENT, ones, 18));
        OK(plain_backward(session));
        OK(rnn_session_get_state(session, 1, RNN_INITIAL_HIDDEN_GRADIENT,
                                 round < 2 ? before[round] : spare, 18));
    }
    assert_memory_not_equal(before[1], before[0], sizeof before[0]);
    assert_memory_equal(spare, before[0], sizeof before[0]);
}

TEST(a_reset_forgets_final_gradients_and_returns_to_the_initial_state_as_it_now_is) {
    Lesson chunk = lesson;
    chunk.flags |= RNN_CONTINUE;
    const float stale[18] = {1};
    OK(rnn_session_set_state(session, 1, RNN_FINAL_HIDDEN_GRADIENT, stale, 6));
    OK(rnn_session_reset(session, 3));
    OK(rnn_session_get_state(session, 1, RNN_FINAL_HIDDEN_GRADIENT, spare, 6));
    assert_true(spare[0] == 0);
    assert_same_and_free(&lesson, run_lesson(&chunk, session), expected);

    OK(rnn_model_set_weights(model, 0, 0, RNN_INITIAL_CELL, RNN_ONNX, (float[]){7, 0, 0, 0, 0}, 5));
    OK(rnn_session_reset(session, 3));
    OK(rnn_plan_set_weights(plan, model));
    OK(rnn_session_set_state(session, 1, RNN_HIDDEN, stale, 18));
    OK(rnn_session_get_row_state(session, 0, RNN_CELL, 2, spare, 10));
    assert_true(spare[0] == 7);
}

TEST(taken_records_are_differentiated_later_in_any_order_on_any_session) {
    enum { CALLS = 4 };
    const int flags[CALLS] = {RNN_CONTINUE, RNN_USE_LENGTHS | RNN_BATCH_FIRST, RNN_FINAL_STATE, 0};
    Lesson lessons[CALLS];
    float *wanted[CALLS];
    rnn_record *records[CALLS];
    rnn_session *recorder = session_on(plan);
    for (int at = 0; at < CALLS; at++) {
        lessons[at] = create_lesson(&network, 2 + 3 * at, 7 - 2 * at, flags[at]);
        wanted[at] = run_lesson(&lessons[at], recorder);
        const int64_t bytes = QUERY(rnn_session_query, recorder, RNN_SESSION_RECORD_BYTES);
        OK(rnn_session_take_record(recorder, &records[at]));
        assert_int_equal(QUERY(rnn_record_query, records[at], RNN_RECORD_BYTES), bytes);
        assert_int_equal(QUERY(rnn_record_query, records[at], RNN_RECORD_STEPS), 2 + 3 * at);
        assert_int_equal(QUERY(rnn_record_query, records[at], RNN_RECORD_BATCH), 7 - 2 * at);
        assert_int_equal(QUERY(rnn_session_query, recorder, RNN_SESSION_RECORD_BYTES), 0);
        REFUSED(plain_backward(recorder), RNN_INVALID_STATE, "taken");
    }
    rnn_session_destroy(recorder);

    const int order[CALLS] = {2, 0, 3, 1};
    for (const int *at = order; at < order + CALLS; at++) {
        assert_same_and_free(&lessons[*at], run_backward(&lessons[*at], session, records[*at], 0),
                             wanted[*at]);
        rnn_record_destroy(records[*at]);
        free(wanted[*at]);
        free_lesson(&lessons[*at]);
    }
}

TEST(a_record_belongs_to_its_plan_and_may_outlive_it) {
    rnn_plan *twin = create_plan_for(TRAINING, model, RNN_ISA_BEST, 1);
    rnn_session *on = session_on(twin);
    rnn_record *record = NULL;
    free(run_forward(&lesson, on));
    OK(rnn_session_take_record(on, &record));
    rnn_session_destroy(on);
    rnn_plan_destroy(twin);
    REFUSED(rnn_backward_record(session, record, lesson.output_gradient, 24, NULL, 0, 0),
            RNN_INVALID_ARGUMENT, "another plan");
    rnn_record_destroy(record);
}

TEST(accumulating_adds_to_the_weights_gradients_alone) {
    free(run_forward(&lesson, session));
    assert_same_and_free(&lesson, run_backward(&lesson, session, NULL, RNN_ACCUMULATE), expected);
    float *twice = run_backward(&lesson, session, NULL, RNN_ACCUMULATE);
    for (const Variable *variable = lesson.variables;
         variable < lesson.variables + lesson.variable_count; variable++)
        for (int64_t at = 0; is_weight(variable) && at < variable->count; at++)
            twice[variable->offset + at] /= 2;
    assert_gradients_close(&lesson, twice, expected);
    free(twice);
    assert_same_and_free(&lesson, run_backward(&lesson, session, NULL, 0), expected);
}

TEST(the_flat_gradient_is_every_tensor_in_turn) {
    const int64_t count = QUERY(rnn_plan_query, plan, RNN_PLAN_PARAMETER_COUNT);
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_PARAMETER_COUNT), count);
    REFUSED(rnn_session_get_flat_gradient(session, spare, count), RNN_INVALID_STATE,
            "rnn_backward");
    free(run_lesson(&lesson, session));
    REFUSED(rnn_session_set_flat_gradient(session, spare, count - 1), RNN_INVALID_ARGUMENT,
            "RNN_PLAN_PARAMETER_COUNT");
    float *flat = guarded_allocate(count);
    OK(rnn_session_get_flat_gradient(session, flat, count));

    rnn_plan *portable = create_plan_for(RECOMPUTING, model, RNN_ISA_PORTABLE, 1);
    rnn_session *receiver = session_on(portable);
    OK(rnn_session_set_flat_gradient(receiver, flat, count));
    const float *next = flat;
    for (const Variable *variable = lesson.variables;
         variable < lesson.variables + lesson.variable_count; variable++) {
        if (!is_weight(variable)) continue;
        OK(rnn_session_get_gradient(receiver, variable->layer, variable->side, variable->key,
                                    RNN_PYTORCH, spare, variable->count));
        assert_memory_equal(spare, expected + variable->offset, variable->count * sizeof *spare);
        assert_memory_equal(spare, next, variable->count * sizeof *spare);
        next += variable->count;
    }
    assert_ptr_equal(next, flat + count);
    rnn_session_destroy(receiver);
    rnn_plan_destroy(portable);
    guarded_free(flat, count);
}

TEST(a_gradient_has_the_layout_of_its_weights_in_every_convention) {
    free(run_lesson(&lesson, session));
    for (const Variable *each = lesson.variables; each < lesson.variables + lesson.variable_count;
         each++) {
        for (int convention = RNN_PYTORCH; is_weight(each) && convention <= RNN_ONEDNN;
             convention++) {
            OK(rnn_session_get_gradient(session, each->layer, each->side, each->key, convention,
                                        spare, each->count));
            OK(rnn_model_set_weights(model, each->layer, each->side, each->key, convention, spare,
                                     each->count));
            OK(rnn_model_get_weights(model, each->layer, each->side, each->key, RNN_PYTORCH, spare,
                                     each->count));
            assert_memory_equal(spare, expected + each->offset, each->count * sizeof *spare);
        }
    }
}

TEST(new_weights_act_as_in_a_new_plan_and_outdate_old_records) {
    rnn_record *record = NULL;
    free(run_forward(&lesson, session));
    OK(rnn_session_take_record(session, &record));
    free(run_forward(&lesson, session));
    OK(rnn_model_initialize_weights(model, 1));
    OK(rnn_model_set_weights(model, 0, 1, RNN_INITIAL_CELL, RNN_ONNX, (float[]){1, 2, 3, 4, 5}, 5));
    OK(rnn_plan_set_weights(plan, model));
    REFUSED(plain_backward(session), RNN_INVALID_STATE, "weights have changed");
    REFUSED(rnn_backward_record(session, record, lesson.output_gradient, 24, NULL, 0, 0),
            RNN_INVALID_STATE, "weights have changed");
    rnn_record_destroy(record);

    rnn_model *copy = build_model(&network);
    OK(rnn_plan_get_weights(plan, copy));
    rnn_plan *fresh = create_plan_for(TRAINING, copy, RNN_ISA_BEST, 1);
    rnn_session *on = session_on(fresh);
    float *wanted = run_lesson(&lesson, on);
    assert_memory_not_equal(wanted, expected, lesson.gradient_count * sizeof *wanted);
    assert_same_and_free(&lesson, run_lesson(&lesson, session), wanted);
    OK(rnn_model_get_weights(copy, 0, 1, RNN_INITIAL_CELL, RNN_ONNX, spare, 5));
    assert_true(spare[4] == 5);
    free(wanted);
    rnn_session_destroy(on);
    rnn_plan_destroy(fresh);
    rnn_model_destroy(copy);
}

TEST(weights_move_only_between_equal_designs) {
    OK(rnn_model_set_layer_option(model, 1, 0, RNN_LAYER_CLIP, 3));
    REFUSED(rnn_plan_set_weights(plan, model), RNN_INVALID_ARGUMENT, "clip", "layer 1");
    OK(rnn_model_set_layer_option(model, 1, 0, RNN_LAYER_CLIP, INFINITY));
    OK(rnn_model_set_weights(model, 1, 0, RNN_HIDDEN_BIAS, RNN_ONNX, spare, 18));
    REFUSED(rnn_plan_get_weights(plan, model), RNN_INVALID_ARGUMENT, "hidden_bias",
            "not in the plan");
    OK(rnn_model_add_activation(model, RNN_RELU));
    REFUSED(rnn_plan_set_weights(plan, model), RNN_INVALID_ARGUMENT, "4 layers");
    assert_same_and_free(&lesson, run_lesson(&lesson, session), expected);
}

static atomic_bool is_over;
static atomic_int wrong_calls;

/* Asserts nothing, since cmocka's assertions belong to the main thread. */
static void *keep_calling(void *wanted) {
    float output[24];
    while (!is_over) {
        const rnn_status status =
            rnn_execute(session, 4, 3, lesson.input, 36, output, 24, lesson.flags);
        for (int at = 0; status == RNN_OK && at < COUNT(output); at++)
            wrong_calls += output[at] != ((float *)wanted)[at];
        wrong_calls += status != RNN_OK && status != RNN_BUSY;
    }
    return NULL;
}

TEST(weights_cannot_change_under_a_running_call) {
    float *wanted = run_forward(&lesson, session);
    pthread_t caller = 0;
    assert_int_equal(pthread_create(&caller, NULL, keep_calling, wanted), 0);
    rnn_status status = RNN_OK;
    for (int tries = 0; status == RNN_OK && tries < 10000000; tries++) {
        sched_yield(); /* on one core, the caller would seldom find the weights free */
        status = rnn_plan_set_weights(plan, model);
    }
    is_over = true;
    pthread_join(caller, NULL);
    REFUSED(status, RNN_BUSY, "while a call runs");
    assert_int_equal(wrong_calls, 0);
    OK(rnn_plan_set_weights(plan, model));
    free(wanted);
}

TEST(recomputing_at_least_halves_an_lstms_record) {
    const int sizes[][4] = {
        {32, 128, 100, 32}, {64, 64, 16, 200}, {20, 20, 1000, 1}, {8, 16, 2, 4}};
    for (int at = 0; at < COUNT(sizes); at++) {
        Network lstm = {.inputs = sizes[at][0]};
        add_recurrent(&lstm, RNN_CELL_LSTM, sizes[at][1], 0, RNN_FORWARD);
        rnn_model *built = build_model(&lstm);
        Lesson call = create_lesson(&lstm, sizes[at][2], sizes[at][3], 0);
        int64_t bytes[2];
        for (int way = 0; way < 2; way++) {
            rnn_plan *made = create_plan_for(way ? RECOMPUTING : TRAINING, built, RNN_ISA_BEST, 1);
            rnn_session *on = session_on(made);
            free(run_forward(&call, on));
            bytes[way] = QUERY(rnn_session_query, on, RNN_SESSION_RECORD_BYTES);
            rnn_session_destroy(on);
            rnn_plan_destroy(made);
        }
        assert_in_range(bytes[1], call.variables[0].count * sizeof(float), bytes[0] / 2);
        free_lesson(&call);
        rnn_model_destroy(built);
        free_network(&lstm);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(an_inference_plan_refuses_all_training, start, finish),
        cmocka_unit_test_setup_teardown(there_is_no_gradient_before_its_calls, start, finish),
        cmocka_unit_test_setup_teardown(a_refused_call_leaves_the_record_and_the_gradients, start,
                                        finish),
        cmocka_unit_test_setup_teardown(
            a_record_needs_nothing_of_its_call_and_outlasts_unrecorded_ones, start, finish),
        cmocka_unit_test_setup_teardown(a_final_states_gradient_counts_once, start, finish),
        cmocka_unit_test_setup_teardown(
            a_reset_forgets_final_gradients_and_returns_to_the_initial_state_as_it_now_is, start,
            finish),
        cmocka_unit_test_setup_teardown(
            taken_records_are_differentiated_later_in_any_order_on_any_session, start, finish),
        cmocka_unit_test_setup_teardown(a_record_belongs_to_its_plan_and_may_outlive_it, start,
                                        finish),
        cmocka_unit_test_setup_teardown(accumulating_adds_to_the_weights_gradients_alone, start,
                                        finish),
        cmocka_unit_test_setup_teardown(the_flat_gradient_is_every_tensor_in_turn, start, finish),
        cmocka_unit_test_setup_teardown(
            a_gradient_has_the_layout_of_its_weights_in_every_convention, start, finish),
        cmocka_unit_test_setup_teardown(new_weights_act_as_in_a_new_plan_and_outdate_old_records,
                                        start, finish),
        cmocka_unit_test_setup_teardown(weights_move_only_between_equal_designs, start, finish),
        cmocka_unit_test_setup_teardown(weights_cannot_change_under_a_running_call, start, finish),
        cmocka_unit_test_setup_teardown(recomputing_at_least_halves_an_lstms_record, start, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
