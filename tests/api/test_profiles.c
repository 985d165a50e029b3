/* What a profile counts. Its times are not looked at. */
#include "graph.h"
#include "trial.h"

static rnn_session *profiled(const rnn_model *model, int threads) {
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    OK(rnn_options_create(&options));
    OK(rnn_options_set(options, RNN_OPTION_PROFILE, 1));
    OK(rnn_options_set(options, RNN_OPTION_THREADS, threads));
    OK(rnn_plan_create(test_engine(), model, options, &plan));
    rnn_session *session = session_on(plan);
    rnn_plan_destroy(plan);
    rnn_options_destroy(options);
    return session;
}

enum Column { MULTIPLY_ADDS = 2, BYTES };

/* From the line that has this text. */
static int64_t figure(const char *table, const char *text, enum Column column) {
    assert_contains(table, text);
    char *line = non_null(strstr(table, text));
    while (line[-1] != '\n') line--;
    for (int skipped = 0; skipped < (int)column; skipped++) assert_true(strtod(line, &line) >= 0);
    return strtoll(line, NULL, 10);
}

TEST(a_stage_has_its_nodes_and_its_work) {
    if (on_opencl()) skip();
    enum { ROWS = 50, DEPTH = 70, UNITS = 90 };
    static float x[ROWS][DEPTH], weights[DEPTH][UNITS];
    rnn_model *model = create_graph();
    add_input(model, "x", RNN_TYPE_F32, ANY_SHAPE);
    add_constant(model, "weights", RNN_TYPE_F32, weights, SHAPE(DEPTH, UNITS));
    OK(rnn_model_add_node(model, "MatMul", "x,weights", "su\nms", ""));
    OK(rnn_model_add_node(model, "Tanh", "su\nms", "y", ""));
    add_output(model, "y", RNN_TYPE_F32, ANY_SHAPE);
    for (int threads = 1; threads <= 2; threads++) {
        rnn_session *session = profiled(model, threads);
        for (int run = 0; run < 5; run++) {
            bind_input(session, "x", RNN_TYPE_F32, x, SHAPE(run < 2 ? 1 : ROWS, DEPTH));
            OK(rnn_session_run(session, 0));
        }
        const char *table = NULL;
        OK(rnn_session_take_profile(session, &table));
        const char *nodes = "MatMul \"su\\x0ams\", Tanh \"y\"";
        assert_int_equal(figure(table, nodes, MULTIPLY_ADDS), ROWS * DEPTH * UNITS);
        assert_int_equal(figure(table, nodes, BYTES),
                         sizeof x + sizeof weights + sizeof(float[ROWS][UNITS]));
        assert_int_equal(figure(table, "mean of 3 calls", MULTIPLY_ADDS), ROWS * DEPTH * UNITS);
        OK(rnn_session_take_profile(session, &table));
        assert_int_equal(figure(table, "mean of 0 calls", BYTES), 0);
        rnn_session_destroy(session);
    }
    rnn_model_destroy(model);
}

TEST(a_chain_has_a_line_for_each_layer) {
    if (on_opencl()) skip();
    enum { INPUTS = 5, UNITS = 40, CLASSES = 3, ROWS = 8 };
    Network network = {.inputs = INPUTS};
    add_recurrent(&network, RNN_CELL_LSTM, UNITS, 0, RNN_BIDIRECTIONAL_CONCAT);
    add_dense(&network, CLASSES, RNN_SOFTMAX);
    rnn_model *model = build_model(&network);
    float *input = random_input(&network, 200L * ROWS);
    for (int steps = 1; steps <= 200; steps += 199) {
        rnn_session *session = profiled(model, 2);
        for (int call = 0; call < 2; call++)
            free(run_network(&network, session, steps, ROWS, input, NULL, 0));
        const char *table = NULL;
        OK(rnn_session_take_profile(session, &table));
        assert_int_equal(figure(table, "scan of layer 0", MULTIPLY_ADDS),
                         steps * ROWS * 2 * 4 * UNITS * (INPUTS + UNITS));
        assert_int_equal(figure(table, "product of layer 1", MULTIPLY_ADDS),
                         steps * ROWS * 2 * UNITS * CLASSES);
        assert_int_equal(figure(table, "softmax of layer 1", MULTIPLY_ADDS), 0);
        assert_contains(table, "mean of 2 calls");
        rnn_session_destroy(session);
    }
    free(input);
    rnn_model_destroy(model);
    free_network(&network);
}

TEST(a_profile_is_for_inference_on_the_cpu) {
    Network network = {.inputs = 2};
    add_dense(&network, 2, RNN_TANH);
    rnn_model *model = build_model(&network);
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    const char *table = NULL;
    REFUSED(rnn_session_take_profile(session, &table), RNN_INVALID_STATE, "RNN_OPTION_PROFILE");
    REFUSED(rnn_session_take_profile(session, NULL), RNN_INVALID_ARGUMENT, "table is NULL");
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    OK(rnn_options_create(&options));
    OK(rnn_options_set(options, RNN_OPTION_PROFILE, 1));
    OK(rnn_options_set(options, RNN_OPTION_TRAINING, !on_opencl()));
    REFUSED(rnn_plan_create(test_engine(), model, options, &plan), RNN_UNSUPPORTED,
            "inference on the CPU");
    rnn_options_destroy(options);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
    free_network(&network);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stage_has_its_nodes_and_its_work),
        cmocka_unit_test(a_chain_has_a_line_for_each_layer),
        cmocka_unit_test(a_profile_is_for_inference_on_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
