/* Streams through the C API. tests/peers has the random graphs. */
#include "graph.h"
#include "trial.h"

#include <math.h>
#include <unistd.h>

enum { WIDTH = 3, UNITS = 8, ROWS = 2, STEPS = 24, COUNT_OF_X = ROWS * WIDTH * STEPS };

typedef const char *Node[4];
#define GRAPH(...) graph_of((Node[]){__VA_ARGS__}, COUNT(((Node[]){__VA_ARGS__})))

static void add_random(rnn_model *model, const char *name, Shape shape) {
    float *numbers = random_floats(count_of(shape), 0.5F);
    add_constant(model, name, RNN_TYPE_F32, numbers, shape);
    free(numbers);
}

/* From x, of [rows, WIDTH, steps], to y. */
static rnn_model *graph_of(Node *nodes, int count) {
    rnn_model *model = create_graph();
    seed_random(1);
    add_input(model, "x", RNN_TYPE_F32, SHAPE(-1, WIDTH, -1));
    add_output(model, "y", RNN_TYPE_F32, ANY_SHAPE);
    add_random(model, "filter", SHAPE(UNITS, WIDTH, 3));
    add_random(model, "gates", SHAPE(1, 3L * UNITS, UNITS));
    for (int at = 0; at < count; at++)
        OK(rnn_model_add_node(model, nodes[at][0], nodes[at][1], nodes[at][2], nodes[at][3]));
    return model;
}

static rnn_model *filter_and_recur(const char *first, const char *last) {
    return GRAPH({"Conv", "x,filter", "wide", first},
                 {"Transpose", "wide", "steps", "perm=[2,0,1]"},
                 {"GRU", "steps,gates,gates", "hidden", ""},
                 {"Einsum", "hidden", "turned", "equation=[sdbu->bus]"},
                 {"ConvTranspose", "turned,filter", "y", last});
}
static rnn_model *causal(void) {
    return filter_and_recur("pads=[6,0], dilations=[3]", "pads=[0,2]");
}

static rnn_status plan_stream(rnn_model *model, int64_t max_delay, rnn_plan **plan) {
    rnn_options *options = NULL;
    OK(rnn_model_set_step_axis(model, "x", 2));
    OK(rnn_options_create(&options));
    OK(rnn_options_set(options, RNN_OPTION_MAX_DELAY, max_delay));
    const rnn_status status = rnn_plan_create(test_engine(), model, options, plan);
    rnn_options_destroy(options);
    return status;
}

static rnn_session *stream_of(rnn_model *model, int64_t max_delay) {
    rnn_plan *plan = NULL;
    OK(plan_stream(model, max_delay, &plan));
    rnn_session *session = session_on(plan);
    rnn_plan_destroy(plan);
    return session;
}

/* Both as rnn_execute has them: [steps, ROWS, WIDTH]. */
static float x[COUNT_OF_X], wanted[COUNT_OF_X];

static void run_whole(const rnn_model *model, int64_t output_steps) {
    float turned[COUNT_OF_X];
    for (int at = 0; at < COUNT_OF_X; at++)
        x[at] = turned[at % (ROWS * WIDTH) * STEPS + at / (ROWS * WIDTH)] = random_between(-1, 1);
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    bind_input(session, "x", RNN_TYPE_F32, turned, SHAPE(ROWS, WIDTH, STEPS));
    OK(rnn_session_run(session, 0));
    const float *y = copy_of_output(session, "y", RNN_TYPE_F32, SHAPE(ROWS, WIDTH, output_steps));
    for (int at = 0; at < output_steps * ROWS * WIDTH; at++)
        wanted[at] = y[at % (ROWS * WIDTH) * output_steps + at / (ROWS * WIDTH)];
    rnn_session_destroy(session);
}

static rnn_status execute(rnn_session *session, int first, int steps, float *y, int flags) {
    const int64_t count = (int64_t)steps * ROWS * WIDTH;
    return rnn_execute(session, steps, ROWS, x + (ptrdiff_t)first * ROWS * WIDTH, count, y, count,
                       flags);
}

static void assert_steps(const float *y, int first, int steps) {
    for (int at = 0; at < steps * ROWS * WIDTH; at++)
        assert_true(y[at] == wanted[first * ROWS * WIDTH + at]);
}

static void check_chunk(rnn_session *session, int first, int steps) {
    float y[COUNT_OF_X];
    OK(execute(session, first, steps, y, RNN_CONTINUE));
    assert_steps(y, first, steps);
}

TEST(a_graph_streams_through_execute_in_place) {
    rnn_model *model = causal();
    run_whole(model, STEPS);
    rnn_session *session = stream_of(model, 0);
    check_chunk(session, 0, 5);
    for (int first = 0, steps = 1; first < STEPS; first += steps, steps = 1 + first % 4) {
        if (first + steps > STEPS) steps = STEPS - first;
        float *block = x + (ptrdiff_t)first * ROWS * WIDTH;
        OK(execute(session, first, steps, block, first == 0 ? 0 : RNN_CONTINUE));
    }
    assert_steps(x, 0, STEPS);
    REFUSED(execute(session, 0, 2, x + 1, 0), RNN_INVALID_ARGUMENT, "overlaps");
    REFUSED(execute(session, 0, 2, x, RNN_LAST_STEP), RNN_INVALID_ARGUMENT, "chooses a step");
    REFUSED(rnn_execute(session, 1, 1, x, WIDTH, x, WIDTH, RNN_CONTINUE), RNN_INVALID_ARGUMENT,
            "1 row", "have 2");
    REFUSED(rnn_execute_tokens(session, 1, 1, (int32_t[WIDTH]){0}, WIDTH, x, WIDTH, 0),
            RNN_INVALID_ARGUMENT, "call rnn_execute");
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

TEST(tensors_and_batch_first_arrays_stream_too) {
    rnn_model *model = causal();
    run_whole(model, STEPS);
    rnn_session *session = stream_of(model, 0);
    float y[COUNT_OF_X];
    rnn_tensor *tensors[2] = {NULL, NULL};
    const int64_t shape[] = {ROWS, STEPS, WIDTH}, strides[] = {WIDTH, (int64_t)ROWS * WIDTH, 1};
    for (int at = 0; at < 2; at++)
        OK(rnn_tensor_wrap(test_engine(), RNN_TYPE_F32, shape, strides, 3, at == 0 ? x : y,
                           COUNT_OF_X, &tensors[at]));
    OK(rnn_execute_tensors(session, tensors[0], tensors[1], RNN_BATCH_FIRST));
    assert_steps(y, 0, STEPS);
    REFUSED(rnn_execute_tensors(session, tensors[0], tensors[0], RNN_CONTINUE),
            RNN_INVALID_ARGUMENT, "24 rows");
    for (int at = 0; at < 2; at++) rnn_tensor_destroy(tensors[at]);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

TEST(a_chain_takes_one_array_as_input_and_output) {
    Network network = {.inputs = WIDTH};
    add_recurrent(&network, RNN_CELL_LSTM, WIDTH, 0, RNN_BIDIRECTIONAL_SUM);
    rnn_model *model = build_model(&network);
    rnn_session *session = create_session(model, RNN_ISA_BEST, 2);
    float block[COUNT_OF_X];
    for (int at = 0; at < COUNT_OF_X; at++) block[at] = x[at] = random_between(-1, 1);
    OK(execute(session, 0, STEPS, wanted, 0));
    OK(execute(session, 0, STEPS, x, 0));
    assert_steps(x, 0, STEPS);
    rnn_tensor *tensor = wrap(RNN_TYPE_F32, block, STEPS, ROWS, WIDTH);
    OK(rnn_execute_tensors(session, tensor, tensor, 0));
    assert_steps(block, 0, STEPS);
    REFUSED(rnn_model_set_step_axis(model, "input", 0), RNN_UNSUPPORTED, "reverse direction");
    REFUSED(rnn_model_set_row_axis(model, "input", 0), RNN_INVALID_ARGUMENT, "rows on the axis 1");
    rnn_tensor_destroy(tensor);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
    free_network(&network);
}

TEST(strides_change_the_rate_and_fix_the_multiple) {
    rnn_model *model = filter_and_recur("pads=[2,0], strides=[4]", "strides=[2], pads=[0,1]");
    run_whole(model, STEPS / 2);
    rnn_plan *plan = NULL;
    OK(plan_stream(model, 0, &plan));
    assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_STEP_MULTIPLE), 4);
    assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_OUTPUT_STEPS), 2);
    assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_INPUT_SIZE), WIDTH);
    assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_OUTPUT_SIZE), WIDTH);
    rnn_session *session = session_on(plan);
    float y[COUNT_OF_X];
    REFUSED(execute(session, 0, 6, y, 0), RNN_INVALID_ARGUMENT, "6 steps", "multiple of 4");
    OK(rnn_session_reset(session, 3));
    bind_input(session, "x", RNN_TYPE_F32, x, SHAPE(ROWS, WIDTH, 5));
    REFUSED(rnn_session_run(session, 0), RNN_INVALID_ARGUMENT, "5 steps");
    assert_int_equal(QUERY(rnn_session_query, session, RNN_SESSION_BATCH), 3);
    OK(rnn_session_reset(session, 0));
    for (int64_t third = 0, count = COUNT_OF_X / 3; third < 3; third++)
        OK(rnn_execute(session, STEPS / 3, ROWS, x + third * count, count, y + third * count / 2,
                       count / 2, RNN_CONTINUE));
    assert_steps(y, 0, STEPS / 2);
    assert_int_equal(QUERY(rnn_session_query_output, session, "y", RNN_OUTPUT_STEP_AXIS), 2);
    assert_int_equal(QUERY(rnn_session_query_output, session, "y", RNN_OUTPUT_ROW_AXIS), 0);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
}

TEST(a_look_ahead_needs_a_delay_and_a_flush) {
    rnn_model *model = filter_and_recur("pads=[2,2], dilations=[2]", "pads=[1,1]");
    run_whole(model, STEPS);
    rnn_plan *plan = NULL;
    REFUSED(plan_stream(model, 2, &plan), RNN_UNSUPPORTED, "\"Conv\" node", "looks ahead",
            "RNN_OPTION_MAX_DELAY to at least 3");
    rnn_session *session = stream_of(model, 5);
    assert_int_equal(QUERY(rnn_session_query, session, RNN_SESSION_DELAY), 3);
    float y[COUNT_OF_X];
    OK(execute(session, 0, 3, y, 0));
    for (int at = 0; at < 3 * ROWS * WIDTH; at++) assert_true(y[at] == 0);
    OK(execute(session, 3, STEPS - 3, y, RNN_CONTINUE));
    assert_steps(y, 0, STEPS - 3);
    OK(execute(session, 0, 4, y, RNN_CONTINUE | RNN_FLUSH));
    assert_steps(y, STEPS - 3, 3);
    assert_true(y[(ptrdiff_t)3 * ROWS * WIDTH] == 0);
    REFUSED(execute(session, 0, 1, y, RNN_CONTINUE), RNN_INVALID_STATE, "row 0 has been flushed");
    OK(execute(session, 0, 5, y, 0));
    assert_steps(y + (ptrdiff_t)3 * ROWS * WIDTH, 0, 2);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

static void check_refused(rnn_model *model, const char *node, const char *why) {
    rnn_plan *plan = NULL;
    REFUSED(plan_stream(model, 1000, &plan), RNN_UNSUPPORTED, "cannot stream", node, why);
    rnn_model_destroy(model);
}

TEST(what_cannot_stream_is_refused_by_its_node) {
    check_refused(GRAPH({"Softmax", "x", "y", ""}), "Softmax", "all the steps");
    check_refused(GRAPH({"GlobalAveragePool", "x", "y", ""}), "GlobalAveragePool", "all the steps");
    check_refused(GRAPH({"Conv", "x,filter", "wide", ""},
                        {"Transpose", "wide", "steps", "perm=[2,0,1]"},
                        {"GRU", "steps,gates,gates", "y", "direction=reverse"}),
                  "GRU", "reverse direction");
    check_refused(
        GRAPH({"Constant", "", "shape", "value_ints=[1,3,100]"}, {"Reshape", "x,shape", "y", ""}),
        "Reshape", "fixed number of steps");
    check_refused(GRAPH({"Constant", "", "start", "value_ints=[0,0,0]"},
                        {"Constant", "", "end", "value_ints=[9,9,5000]"},
                        {"Slice", "x,start,end", "y", ""}),
                  "Slice", "ends at the step 5000");
}

TEST(axes_are_checked_and_saved) {
    rnn_model *model = causal();
    run_whole(model, STEPS);
    REFUSED(rnn_model_set_step_axis(model, "z", 2), RNN_INVALID_ARGUMENT, "\"z\"");
    REFUSED(rnn_model_set_step_axis(model, "x", 3), RNN_INVALID_ARGUMENT, "no axis 3", "rank is 3");
    REFUSED(rnn_model_set_row_axis(model, "x", -4), RNN_INVALID_ARGUMENT, "no axis -4");
    OK(rnn_model_set_step_axis(model, "x", -1));
    REFUSED(rnn_model_set_row_axis(model, "x", 2), RNN_INVALID_ARGUMENT, "both");
    REFUSED(rnn_model_carry(model, "y", "x"), RNN_INVALID_STATE, "step axis");
    assert_int_equal(QUERY(rnn_model_query_port, model, RNN_INPUT_PORT, 0, RNN_PORT_ROW_AXIS), -1);
    OK(rnn_model_set_row_axis(model, "x", 0));
    char path[] = TEMPORARY_FOLDER "rnn-stream-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    OK(rnn_model_save(model, path));
    rnn_model_destroy(model);
    OK(rnn_model_load(path, NULL, &model));
    assert_int_equal(unlink(path), 0);
    assert_int_equal(QUERY(rnn_model_query_port, model, RNN_INPUT_PORT, 0, RNN_PORT_STEP_AXIS), 2);
    assert_int_equal(QUERY(rnn_model_query_port, model, RNN_INPUT_PORT, 0, RNN_PORT_ROW_AXIS), 0);
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    check_chunk(session, 0, 7);
    check_chunk(session, 7, 9);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

typedef struct {
    unsigned char *bytes;
    int64_t count;
} Saved;

static Saved save(rnn_session *session, int64_t row) {
    Saved saved = {NULL, QUERY(rnn_session_get_saved_bytes, session, row)};
    saved.bytes = non_null(malloc(saved.count));
    OK(rnn_session_save_state(session, row, saved.bytes, saved.count));
    return saved;
}

TEST(a_saved_state_goes_on_only_in_the_same_model) {
    rnn_model *model = causal(),
              *unlike = filter_and_recur("pads=[6,0], dilations=[3]", "pads=[0,1]");
    run_whole(model, STEPS);
    rnn_session *session = stream_of(model, 0), *twin = stream_of(model, 0),
                *other = stream_of(unlike, 0);
    check_chunk(session, 0, 10);
    const Saved all = save(session, RNN_ALL_ROWS), row = save(session, 1);
    check_chunk(twin, 0, 3);
    REFUSED(rnn_session_save_state(session, 0, all.bytes, all.count), RNN_INVALID_ARGUMENT,
            "byte_count");
    REFUSED(rnn_session_restore_state(other, RNN_ALL_ROWS, all.bytes, all.count),
            RNN_INVALID_ARGUMENT, "another model");
    REFUSED(rnn_session_restore_state(twin, 0, all.bytes, all.count), RNN_INVALID_ARGUMENT,
            "whole session");
    REFUSED(rnn_session_restore_state(twin, ROWS, row.bytes, row.count), RNN_INVALID_ARGUMENT,
            "2 rows");
    for (int64_t at = 0; at < all.count; at += 7) {
        REFUSED(rnn_session_restore_state(twin, RNN_ALL_ROWS, all.bytes, at), RNN_BAD_FILE,
                "state");
        all.bytes[at] ^= 4;
        REFUSED(rnn_session_restore_state(twin, RNN_ALL_ROWS, all.bytes, all.count), RNN_BAD_FILE,
                "state");
        all.bytes[at] ^= 4;
    }
    check_chunk(twin, 3, 2);
    OK(rnn_session_restore_state(twin, RNN_ALL_ROWS, all.bytes, all.count));
    REFUSED(execute(twin, 0, 1, x, 0), RNN_INVALID_STATE, "a state was set");
    check_chunk(twin, 10, 14);
    free(all.bytes), free(row.bytes);
    rnn_session_destroy(session), rnn_session_destroy(twin), rnn_session_destroy(other);
    rnn_model_destroy(model), rnn_model_destroy(unlike);
}

TEST(a_chains_states_are_saved_and_its_rows_move) {
    Network network = {.inputs = WIDTH};
    add_recurrent(&network, RNN_CELL_LSTM, UNITS, 5, RNN_FORWARD);
    add_recurrent(&network, RNN_CELL_GRU, WIDTH, 0, RNN_FORWARD);
    rnn_model *model = build_model(&network), *unlike = build_model(&network);
    OK(rnn_model_initialize_weights(unlike, 7));
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1),
                *twin = create_session(model, RNN_ISA_BEST, 1),
                *other = create_session(unlike, RNN_ISA_BEST, 1);
    OK(execute(session, 0, STEPS, wanted, 0));
    OK(rnn_session_reset(session, 0));
    check_chunk(session, 0, 10);
    const Saved all = save(session, RNN_ALL_ROWS), row = save(session, 1);
    REFUSED(rnn_session_restore_state(other, RNN_ALL_ROWS, all.bytes, all.count),
            RNN_INVALID_ARGUMENT, "another model");
    OK(rnn_session_restore_state(twin, RNN_ALL_ROWS, all.bytes, all.count));
    check_chunk(twin, 10, 4);
    OK(rnn_session_reset(twin, 1));
    OK(rnn_session_restore_state(twin, 0, row.bytes, row.count));
    float y[WIDTH];
    const int place = (10 * ROWS + 1) * WIDTH;
    OK(rnn_execute(twin, 1, 1, x + place, WIDTH, y, WIDTH, RNN_CONTINUE));
    assert_memory_equal(y, wanted + place, sizeof y);
    free(all.bytes), free(row.bytes);
    rnn_session_destroy(session), rnn_session_destroy(twin), rnn_session_destroy(other);
    rnn_model_destroy(model), rnn_model_destroy(unlike);
    free_network(&network);
}

TEST(rows_of_carried_ports_rest_and_move) {
    rnn_model *model = create_graph();
    add_input(model, "x", RNN_TYPE_F32, SHAPE(-1));
    add_input(model, "old", RNN_TYPE_F32, SHAPE(2, -1));
    add_output(model, "new", RNN_TYPE_F32, ANY_SHAPE);
    OK(rnn_model_add_node(model, "Add", "old,x", "new", NULL));
    OK(rnn_model_carry(model, "new", "old"));
    OK(rnn_model_set_row_axis(model, "x", 0));
    rnn_plan *plan = NULL;
    REFUSED(rnn_plan_create(test_engine(), model, NULL, &plan), RNN_INVALID_STATE, "\"old\"",
            "row axis too");
    OK(rnn_model_set_row_axis(model, "old", 1));
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    const float steps[] = {1, 2, 3};
    float totals[6];
    bind_input(session, "x", RNN_TYPE_F32, steps, SHAPE(3));
    OK(rnn_session_run(session, RNN_CONTINUE));
    assert_int_equal(QUERY(rnn_session_query, session, RNN_SESSION_BATCH), 3);
    OK(rnn_session_set_lengths(session, (int32_t[]){1, 0, 1}, 3));
    OK(rnn_session_run(session, RNN_CONTINUE | RNN_USE_LENGTHS));
    const Saved row = save(session, 2);
    OK(rnn_session_restore_state(session, 0, row.bytes, row.count));
    OK(rnn_session_reset_row(session, 2));
    OK(rnn_session_run(session, RNN_CONTINUE));
    OK(get_carried(session, "old", RNN_TYPE_F32, totals, SHAPE(2, 3)));
    assert_memory_equal(totals, ((float[]){7, 4, 3, 7, 4, 3}), sizeof totals);
    bind_input(session, "x", RNN_TYPE_F32, steps, SHAPE(2));
    REFUSED(rnn_session_run(session, RNN_CONTINUE), RNN_INVALID_ARGUMENT, "2 rows", "have 3");
    OK(rnn_session_run(session, 0));
    OK(get_carried(session, "old", RNN_TYPE_F32, totals, SHAPE(2, 2)));
    assert_memory_equal(totals, ((float[]){1, 2, 1, 2}), 4 * sizeof *totals);
    free(row.bytes);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

/* The sums of the last two tokens' numbers, added up. */
TEST(a_failure_in_any_piece_leaves_the_stream_as_it_was) {
    rnn_model *model = create_graph();
    add_input(model, "ids", RNN_TYPE_S64, SHAPE(-1, 1, -1));
    add_output(model, "y", RNN_TYPE_F32, ANY_SHAPE);
    add_constant(model, "table", RNN_TYPE_F32, (float[]){1, 10, 100}, SHAPE(3));
    add_constant(model, "ones", RNN_TYPE_F32, (float[]){1, 1}, SHAPE(1, 1, 2));
    add_constant(model, "axis", RNN_TYPE_S64, (int64_t[]){2}, SCALAR);
    OK(rnn_model_add_node(model, "Gather", "table,ids", "numbers", NULL));
    OK(rnn_model_add_node(model, "Conv", "numbers,ones", "pairs", "pads=[1,0]"));
    OK(rnn_model_add_node(model, "CumSum", "pairs,axis", "y", NULL));
    OK(rnn_model_set_step_axis(model, "ids", 2));
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    float y[7];
    OK(rnn_session_reserve(session, 8, 1));
    OK(rnn_execute_tokens(session, 2, 1, (int32_t[]){0, 1}, 2, y, 2, 0));
    for (int steps = 1; steps <= 7; steps++) {
        int32_t ids[7] = {2, 2, 2, 2, 2, 2, 2};
        ids[steps - 1] = 3;
        for (int flags = 0; flags <= RNN_CONTINUE; flags++)
            REFUSED(rnn_execute_tokens(session, steps, 1, ids, steps, y, steps, flags),
                    RNN_INVALID_ARGUMENT, "Gather", "index 3");
    }
    REFUSED(rnn_execute_tokens(session, 1, 2, (int32_t[]){0, 3}, 2, y, 2, 0), RNN_INVALID_ARGUMENT,
            "index 3");
    OK(rnn_execute_tokens(session, 1, 1, (int32_t[]){2}, 1, y, 1, RNN_CONTINUE));
    assert_true(y[0] == 1 + 11 + 110);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

TEST(a_million_frames_take_no_more_memory_than_ten) {
    rnn_model *model = causal();
    rnn_session *session = stream_of(model, 0);
    float y[ROWS * WIDTH] = {NAN};
    int64_t bytes = 0;
    for (int frame = 0; frame < (on_opencl() ? 100 : 1000000) / sweep_stride(); frame++) {
        OK(execute(session, frame % STEPS, 1, y, RNN_CONTINUE));
        if (frame == 9) bytes = QUERY(rnn_session_query, session, RNN_SESSION_BYTES);
    }
    assert_int_equal(QUERY(rnn_session_query, session, RNN_SESSION_BYTES), bytes);
    assert_true(isfinite(y[0]));
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_graph_streams_through_execute_in_place),
        cmocka_unit_test(tensors_and_batch_first_arrays_stream_too),
        cmocka_unit_test(a_chain_takes_one_array_as_input_and_output),
        cmocka_unit_test(strides_change_the_rate_and_fix_the_multiple),
        cmocka_unit_test(a_look_ahead_needs_a_delay_and_a_flush),
        cmocka_unit_test(what_cannot_stream_is_refused_by_its_node),
        cmocka_unit_test(axes_are_checked_and_saved),
        cmocka_unit_test(a_saved_state_goes_on_only_in_the_same_model),
        cmocka_unit_test(a_chains_states_are_saved_and_its_rows_move),
        cmocka_unit_test(rows_of_carried_ports_rest_and_move),
        cmocka_unit_test(a_failure_in_any_piece_leaves_the_stream_as_it_was),
        cmocka_unit_test(a_million_frames_take_no_more_memory_than_ten),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
