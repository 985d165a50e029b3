/* What the calls for graphs and ports refuse, and that they then change nothing. */
#include "small_graphs.h"

static rnn_status try_plan(const rnn_model *model, int key, int64_t value) {
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    OK(rnn_options_create(&options));
    OK(rnn_options_set(options, key, value));
    const rnn_status status = rnn_plan_create(test_engine(), model, options, &plan);
    rnn_plan_destroy(plan);
    rnn_options_destroy(options);
    return status;
}

#define NEEDS_CHAIN(call) REFUSED(call, RNN_UNSUPPORTED, "no chain", "rnn_session_run")

TEST(what_needs_a_chain_is_refused_for_a_graph) {
    rnn_model *model = accumulator();
    rnn_plan *plan = create_plan(model, RNN_ISA_BEST, 1);
    rnn_session *session = session_on(plan);
    float x[2] = {1, 2};
    float y[2];
    rnn_tensor *input = wrap_shaped(RNN_TYPE_F32, x, SHAPE(1, 1, 2));
    rnn_tensor *output = wrap_shaped(RNN_TYPE_F32, y, SHAPE(1, 1, 2));
    NEEDS_CHAIN(rnn_model_add_dense(model, 2, RNN_RELU));
    NEEDS_CHAIN(rnn_model_add_recurrent(model, RNN_CELL_GRU, 2, 0, RNN_FORWARD));
    NEEDS_CHAIN(rnn_model_add_activation(model, RNN_RELU));
    NEEDS_CHAIN(rnn_model_add_normalization(model, 1e-5));
    NEEDS_CHAIN(rnn_model_calibrate(model, RNN_TYPE_U8, input));
    NEEDS_CHAIN(try_plan(model, RNN_OPTION_PRECISION, RNN_STATIC_INT8));
    NEEDS_CHAIN(rnn_plan_get_scratch_bytes(plan, 1, 1, &query_result));
    NEEDS_CHAIN(rnn_session_set_scratch(session, y, sizeof y));
    NEEDS_CHAIN(rnn_session_reserve(session, 1, 1));
    REFUSED(rnn_session_reset_row(session, 0), RNN_INVALID_STATE, "no rows",
            "rnn_model_set_row_axis");
    NEEDS_CHAIN(rnn_execute(session, 1, 1, x, 2, y, 2, 0));
    NEEDS_CHAIN(rnn_execute_tokens(session, 1, 1, (int32_t[]){0}, 1, y, 2, 0));
    NEEDS_CHAIN(rnn_execute_tensors(session, input, output, 0));
    /* These fail sooner, for want of a layer or of a plan for training. */
    assert_true(rnn_model_add_embedding(model, 2, 2) != RNN_OK);
    assert_true(rnn_plan_query_layer(plan, 0, RNN_LAYER_KIND, &query_result) != RNN_OK);
    assert_true(rnn_plan_get_weights(plan, model) != RNN_OK);
    assert_true(rnn_session_set_state(session, 0, RNN_HIDDEN, x, 2) != RNN_OK);
    assert_true(rnn_session_get_state_tensor(session, 0, RNN_HIDDEN, output) != RNN_OK);
    assert_true(rnn_backward(session, x, 2, y, 2, 0) != RNN_OK);

    bind_input(session, "x", RNN_TYPE_F32, x, SHAPE(1, 2));
    OK(rnn_session_run(session, 0));
    EXPECT_FLOATS(copy_of_output(session, "y", RNN_TYPE_F32, SHAPE(1, 2)), 1, 2);
    rnn_tensor_destroy(input);
    rnn_tensor_destroy(output);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
}

#define BAD(call, ...) REFUSED(call, RNN_INVALID_ARGUMENT, __VA_ARGS__)

TEST(a_graph_that_makes_no_sense_gets_no_plan) {
    const char *cases[][3] = {{"x", "y", "defines \"y\" twice"},
                              {"y", "x", "defines \"x\" twice"},
                              {"lost", "z", "\"lost\", which nothing defines"},
                              {"z", "z", "depends on its own output"},
                              {"x", "other", "\"z\", which nothing defines"}};
    for (int at = 0; at < COUNT(cases); at++) {
        rnn_model *model = one_node("Neg", "x", RNN_TYPE_F32, NULL);
        add_output(model, "z", RNN_TYPE_F32, ANY_SHAPE);
        OK(rnn_model_add_node(model, "Abs", cases[at][0], cases[at][1], NULL));
        BAD(try_plan(model, RNN_OPTION_THREADS, 1), cases[at][2]);
        rnn_model_destroy(model);
    }
    rnn_model *empty = create_graph();
    REFUSED(try_plan(empty, RNN_OPTION_THREADS, 1), RNN_INVALID_STATE, "no output port");
    rnn_model_destroy(empty);
}

/* No file is involved, so the status must not speak of one. */
TEST(a_bad_attribute_is_an_invalid_argument) {
    const char *cases[][2] = {{"axis=first", "\"axis\" has the wrong type"},
                              {"axis=0.5", "\"axis\" has the wrong type"},
                              {"axis=[0, 1]", "\"axis\" has the wrong type"},
                              {"", "lacks its attribute \"axis\""},
                              {"axis=1", "axis 1 is outside"}};
    for (int at = 0; at < COUNT(cases); at++) {
        rnn_session *session = session_of(one_node("Concat", "x", RNN_TYPE_F32, cases[at][0]));
        bind_input(session, "x", RNN_TYPE_F32, (float[]){1}, SHAPE(1));
        BAD(rnn_session_prepare(session), "\"Concat\" node that gives \"y\"", cases[at][1]);
        rnn_session_destroy(session);
    }
}

/* None of these may allocate what it asks for: the suite also runs with its memory capped. */
TEST(a_graph_cannot_ask_for_too_much) {
    rnn_model *model = create_graph();
    add_input(model, "x", RNN_TYPE_F32, SHAPE(1));
    add_input(model, "shape", RNN_TYPE_S64, SHAPE(-1));
    OK(rnn_model_add_node(model, "Expand", "x, shape", "wide", NULL));
    const char *operators[] = {"Neg", "Abs", "Exp", "Tanh", "Relu"};
    for (int at = 0; at < COUNT(operators); at++) {
        OK(rnn_model_add_node(model, operators[at], "wide", operators[at], NULL));
        add_output(model, operators[at], RNN_TYPE_F32, ANY_SHAPE);
    }
    rnn_session *session = session_of(model);
    bind_input(session, "x", RNN_TYPE_F32, (float[]){3}, SHAPE(1));
    const struct {
        int64_t rank, sizes[9];
        const char *text;
    } cases[] = {{2, {1 << 14, (1 << 14) + 1}, "2^28 elements"},
                 {2, {INT64_MAX, INT64_MAX}, "2^28 elements"},
                 {3, {0, 1LL << 32, 1LL << 32}, "2^28 elements"},
                 {9, {1, 1, 1, 1, 1, 1, 1, 1, 1}, "rank is 9"},
                 {2, {1 << 14, 1 << 14}, "memory"}};
    for (int at = 0; at < COUNT(cases); at++) {
        bind_input(session, "shape", RNN_TYPE_S64, cases[at].sizes, SHAPE(cases[at].rank));
        REFUSED(rnn_session_run(session, 0), RNN_LIMIT_EXCEEDED, cases[at].text);
    }
    bind_input(session, "shape", RNN_TYPE_S64, (int64_t[]){2}, SHAPE(1));
    OK(rnn_session_run(session, 0));
    EXPECT_FLOATS(copy_of_output(session, "Neg", RNN_TYPE_F32, SHAPE(2)), -3, -3);
    rnn_session_destroy(session);

    session = session_of(one_node("Range", "a,b,c", RNN_TYPE_S64, NULL));
    bind_input(session, "a", RNN_TYPE_S64, (int64_t[]){INT64_MIN}, SCALAR);
    bind_input(session, "b", RNN_TYPE_S64, (int64_t[]){INT64_MAX}, SCALAR);
    bind_input(session, "c", RNN_TYPE_S64, (int64_t[]){1}, SCALAR);
    REFUSED(rnn_session_run(session, 0), RNN_LIMIT_EXCEEDED, "Range");
    rnn_session_destroy(session);
}

/* Several of these need a table of indices for each axis, which would be past another limit, or
 * take seconds to fill. */
TEST(a_result_that_is_too_large_is_refused_before_any_work) {
    const int64_t most = 1 << 28;
    const struct {
        const char *operator_name, *inputs, *attributes;
        Shape sizes;
    } cases[] = {
        {"Resize", "x,,,sizes", "mode=linear", SHAPE(1, 1, 1 << 25, 1 << 20)},
        {"Resize", "x,,,sizes", "mode=nearest", SHAPE(1, 1, most / 2, 3)},
        {"Pad", "x,sizes", "mode=reflect", SHAPE(0, 0, 1 << 25, 0, 0, 0, 0, 1 << 20)},
        {"Pad", "x,sizes", "mode=edge", SHAPE(0, 0, most, 0, 0, 0, 0, 0)},
        {"Pad", "x,sizes", "mode=wrap", SHAPE(0, 0, 0, 0, 0, 0, most, most)},
        {"Pad", "x,sizes", "mode=constant", SHAPE(0, 0, 1 << 25, 0, 0, 0, 0, 1 << 20)},
        {"Tile", "x,sizes", NULL, SHAPE(1, 1, 1 << 14, 1 << 14)},
        {"ConvTranspose", "x,x", "strides=[100000, 100000]", SHAPE(0)},
        {"Conv", "x,x", "pads=[100000, 100000, 0, 0]", SHAPE(0)},
        {"AveragePool", "x", "kernel_shape=[1, 1], pads=[100000, 100000, 0, 0]", SHAPE(0)},
        {"MaxPool", "x", "kernel_shape=[1, 1], pads=[100000, 100000, 0, 0]", SHAPE(0)},
        {"Gather", "x,indices", "axis=3", SHAPE(most / 2)},
    };
    for (int at = 0; at < COUNT(cases); at++) {
        rnn_model *model = create_graph();
        add_input(model, "x", RNN_TYPE_F32, ANY_SHAPE);
        add_constant(model, "sizes", RNN_TYPE_S64, cases[at].sizes.sizes,
                     SHAPE(cases[at].sizes.rank));
        OK(rnn_model_add_node(model, "ConstantOfShape", "sizes", "zeros", NULL));
        OK(rnn_model_add_node(model, "Cast", "zeros", "indices", "to=7"));
        OK(rnn_model_add_node(model, cases[at].operator_name, cases[at].inputs, "y",
                              cases[at].attributes));
        add_output(model, "y", RNN_TYPE_F32, ANY_SHAPE);
        rnn_session *session = session_of(model);
        bind_input(session, "x", RNN_TYPE_F32, (float[6]){0}, SHAPE(1, 1, 3, 2));
        REFUSED(rnn_session_run(session, 0), RNN_LIMIT_EXCEEDED, cases[at].operator_name,
                "2^28 elements");
        rnn_session_destroy(session);
    }
}

/* The first axis alone would take the tensor past the limit. */
TEST(padding_is_cut_before_it_is_repeated) {
    enum { WIDE = 1 << 15 };
    rnn_model *model = create_graph();
    add_input(model, "x", RNN_TYPE_F32, SHAPE(1, WIDE));
    add_constant(model, "pads", RNN_TYPE_S64, (int64_t[]){WIDE - 1, 1 - WIDE, 0, 0}, SHAPE(4));
    OK(rnn_model_add_node(model, "Pad", "x,pads", "y", "mode=edge"));
    add_output(model, "y", RNN_TYPE_F32, ANY_SHAPE);
    rnn_session *session = session_of(model);
    float *x = random_floats(WIDE, 1);
    bind_input(session, "x", RNN_TYPE_F32, x, SHAPE(1, WIDE));
    OK(rnn_session_run(session, 0));
    const float *y = copy_of_output(session, "y", RNN_TYPE_F32, SHAPE(WIDE, 1));
    for (int row = 0; row < WIDE; row++) assert_true(y[row] == x[WIDE - 1]);
    rnn_session_destroy(session);
    free(x);
}

TEST(bad_arguments_to_the_queries_are_refused) {
    rnn_model *model = accumulator();
    const int in = RNN_INPUT_PORT;
    const char *name = NULL;
    int64_t values[2];
    BAD(rnn_model_get_port_count(NULL, in, values), "model is NULL");
    BAD(rnn_model_get_port_count(model, 0, values), "side is 0");
    BAD(rnn_model_get_port_count(model, in, NULL), "count is NULL");
    BAD(rnn_model_get_port_name(NULL, in, 0, &name), "model is NULL");
    BAD(rnn_model_get_port_name(model, RNN_PORT_TYPE, 0, &name), "side is 2500");
    BAD(rnn_model_get_port_name(model, in, 2, &name), "index is 2", "numbered from 0");
    BAD(rnn_model_get_port_name(model, in, 0, NULL), "name is NULL");
    BAD(rnn_model_query_port(NULL, in, 0, RNN_PORT_RANK, values), "model is NULL");
    BAD(rnn_model_query_port(model, in, -1, RNN_PORT_RANK, values), "index is -1");
    BAD(rnn_model_query_port(model, in, 0, RNN_TENSOR_RANK, values), "RNN_PORT_*");
    BAD(rnn_model_query_port(model, in, 0, RNN_PORT_RANK, NULL), "value is NULL");
    BAD(rnn_model_get_port_shape(NULL, in, 0, values, 2), "model is NULL");
    BAD(rnn_model_get_port_shape(model, in, 0, values, 1), "rank is 1", "expected 2");
    BAD(rnn_model_get_port_shape(model, in, 0, NULL, 2), "shape is NULL");
    rnn_model_destroy(model);
}

TEST(bad_arguments_leave_a_graph_as_it_was) {
    rnn_model *model = accumulator();
    const int in = RNN_INPUT_PORT;
    const int f32 = RNN_TYPE_F32;
    BAD(rnn_model_create_graph(NULL), "model is NULL");
    BAD(rnn_model_add_port(NULL, in, "p", f32, NULL, 0), "model is NULL");
    BAD(rnn_model_add_port(model, 1, "p", f32, NULL, 0), "side is 1");
    BAD(rnn_model_add_port(model, in, NULL, f32, NULL, 0), "name is NULL");
    BAD(rnn_model_add_port(model, in, "", f32, NULL, 0), "empty");
    BAD(rnn_model_add_port(model, in, "x", f32, NULL, 0), "\"x\"", "another port");
    BAD(rnn_model_add_port(model, in, "p\xff", f32, NULL, 0), "UTF-8");
    BAD(rnn_model_add_port(model, in, "p", RNN_F32, NULL, 0), "type is 900");
    BAD(rnn_model_add_port(model, in, "p", f32, NULL, 1), "shape is NULL");
    BAD(rnn_model_add_port(model, in, "p", f32, NULL, -2), "rank is -2");
    BAD(rnn_model_add_port(model, in, "p", f32, (int64_t[]){-2}, 1), "is -2");
    REFUSED(rnn_model_add_port(model, in, "p", f32, (int64_t[9]){0}, 9), RNN_LIMIT_EXCEEDED,
            "rank is 9");
    REFUSED(rnn_model_add_port(model, in, "p", f32, (int64_t[]){1L << 29}, 1), RNN_LIMIT_EXCEEDED,
            "536870912");

    rnn_tensor *tensor = wrap_shaped(f32, (float[]){1}, SCALAR);
    BAD(rnn_model_add_constant(NULL, "c", tensor), "model is NULL");
    BAD(rnn_model_add_constant(model, NULL, tensor), "name is NULL");
    BAD(rnn_model_add_constant(model, "\x80", tensor), "UTF-8");
    BAD(rnn_model_add_constant(model, "c", NULL), "value is NULL");
    rnn_tensor_destroy(tensor);

    BAD(rnn_model_add_node(NULL, "Neg", "x", "z", NULL), "model is NULL");
    BAD(rnn_model_add_node(model, NULL, "x", "z", NULL), "operator_name is NULL");
    BAD(rnn_model_add_node(model, "Neg", NULL, "z", NULL), "inputs is NULL");
    BAD(rnn_model_add_node(model, "Neg", "x", NULL, NULL), "outputs is NULL");
    BAD(rnn_model_add_node(model, "Neg", "x", " ", NULL), "outputs is empty");
    BAD(rnn_model_add_node(model, "Neg", "x, x", "z", NULL), "2 inputs", "at most 1");
    const char *malformed[] = {"perm", "perm=", "perm=[0, 1", "perm=[0] 1", "perm=0, 1"};
    for (int at = 0; at < COUNT(malformed); at++)
        BAD(rnn_model_add_node(model, "Transpose", "x", "z", malformed[at]), "name=value");
    REFUSED(rnn_model_add_node(model, "DFT\033", "x", "z", NULL), RNN_UNSUPPORTED, "\"DFT\\");
    REFUSED(rnn_model_add_node(model, "Elu", "x", "z", "beta=1"), RNN_UNSUPPORTED, "\"beta\"");
    REFUSED(rnn_model_add_node(model, "Elu", "x", "z", "alpha=1, alpha=2"), RNN_UNSUPPORTED,
            "repeated");
    assert_int_equal(QUERY(rnn_model_get_port_count, model, in), 2);
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_NODE_COUNT), 2);

    add_input(model, "count", RNN_TYPE_S64, SCALAR);
    BAD(rnn_model_carry(NULL, "y", "x"), "model is NULL");
    BAD(rnn_model_carry(model, NULL, "x"), "output is NULL");
    BAD(rnn_model_carry(model, "y", NULL), "input is NULL");
    BAD(rnn_model_carry(model, "x", "y"), "no output named \"x\"", "\"next\", \"y\"");
    BAD(rnn_model_carry(model, "y", "count"), "f32", "s64");
    REFUSED(rnn_model_carry(model, "y", "total"), RNN_INVALID_STATE, "already carried");
    REFUSED(rnn_model_carry(model, "next", "x"), RNN_INVALID_STATE, "already carried");
    OK(rnn_model_carry(model, "next", "total"));
    check_port(model, RNN_OUTPUT_PORT, 1, "y", f32, SHAPE(-1, 2), -1);
    OK(try_plan(model, RNN_OPTION_THREADS, 1));
    rnn_model_destroy(model);
}

TEST(bad_arguments_leave_a_session_as_it_was) {
    rnn_session *session = session_of(accumulator());
    float y[2];
    float spare[3] = {0};
    bind_input(session, "x", RNN_TYPE_F32, (float[]){1, 2}, SHAPE(1, 2));
    bind_output(session, "y", RNN_TYPE_F32, y, SHAPE(1, 2));
    OK(rnn_session_run(session, 0));
    rnn_tensor *right = wrap_shaped(RNN_TYPE_F32, spare, SHAPE(1, 2));
    rnn_tensor *wide = wrap_shaped(RNN_TYPE_F32, spare, SHAPE(1, 3));
    rnn_tensor *flat = wrap_shaped(RNN_TYPE_F32, spare, SHAPE(2));
    rnn_tensor *unscaled = wrap_shaped(RNN_TYPE_U8, spare, SHAPE(1, 2));
    rnn_tensor *copy = NULL;

    BAD(rnn_session_bind_input(NULL, "x", right), "session is NULL");
    BAD(rnn_session_bind_input(session, NULL, right), "name is NULL");
    BAD(rnn_session_bind_input(session, "y\n", right), "no input named \"y\\", "\"x\", \"total\"");
    BAD(rnn_session_bind_input(session, "total", right), "is carried");
    BAD(rnn_session_bind_input(session, "x", wide), "[1, 3]", "expected [any, 2]");
    BAD(rnn_session_bind_input(session, "x", flat), "[2]", "expected [any, 2]");
    BAD(rnn_session_bind_input(session, "x", unscaled), "u8", "codes with a scale");
    BAD(rnn_session_bind_output(NULL, "y", right), "session is NULL");
    BAD(rnn_session_bind_output(session, NULL, right), "name is NULL");
    BAD(rnn_session_bind_output(session, "x", right), "no output named \"x\"");
    BAD(rnn_session_bind_output(session, "next", right), "is carried");
    BAD(rnn_session_bind_output(session, "y", unscaled), "u8", "codes with a scale");
    BAD(rnn_session_set_carried(NULL, "total", right), "session is NULL");
    BAD(rnn_session_set_carried(session, NULL, right), "input is NULL");
    BAD(rnn_session_set_carried(session, "total", NULL), "value is NULL");
    BAD(rnn_session_set_carried(session, "next", right), "no input named \"next\"");
    BAD(rnn_session_set_carried(session, "x", right), "not carried", "rnn_model_carry");
    BAD(rnn_session_set_carried(session, "total", wide), "[1, 3]", "expected [any, 2]");
    BAD(rnn_session_set_carried(session, "total", unscaled), "codes with a scale");
    BAD(rnn_session_get_carried(NULL, "total", right), "session is NULL");
    BAD(rnn_session_get_carried(session, NULL, right), "input is NULL");
    BAD(rnn_session_get_carried(session, "total", NULL), "value is NULL");
    BAD(rnn_session_get_carried(session, "x", right), "not carried");
    BAD(rnn_session_get_carried(session, "total", flat), "[2]", "[1, 2]");
    BAD(rnn_session_get_carried(session, "total", unscaled), "codes with a scale");
    BAD(rnn_session_prepare(NULL), "session is NULL");
    BAD(rnn_session_run(NULL, 0), "session is NULL");
    BAD(rnn_session_run(session, RNN_CONTINUE | RNN_BATCH_FIRST), "0 or RNN_CONTINUE");
    BAD(rnn_session_copy_output(NULL, "y", &copy), "session is NULL");
    BAD(rnn_session_copy_output(session, NULL, &copy), "name is NULL");
    BAD(rnn_session_copy_output(session, "x", &copy), "no output named \"x\"");
    BAD(rnn_session_copy_output(session, "y", NULL), "tensor is NULL");
    assert_null(copy);

    OK(rnn_session_run(session, RNN_CONTINUE));
    EXPECT_FLOATS(y, 2, 4);
    EXPECT_FLOATS(spare, 0, 0, 0);
    rnn_tensor_destroy(right);
    rnn_tensor_destroy(wide);
    rnn_tensor_destroy(flat);
    rnn_tensor_destroy(unscaled);
    rnn_session_destroy(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_needs_a_chain_is_refused_for_a_graph),
        cmocka_unit_test(a_graph_that_makes_no_sense_gets_no_plan),
        cmocka_unit_test(a_bad_attribute_is_an_invalid_argument),
        cmocka_unit_test(a_graph_cannot_ask_for_too_much),
        cmocka_unit_test(a_result_that_is_too_large_is_refused_before_any_work),
        cmocka_unit_test(padding_is_cut_before_it_is_repeated),
        cmocka_unit_test(bad_arguments_to_the_queries_are_refused),
        cmocka_unit_test(bad_arguments_leave_a_graph_as_it_was),
        cmocka_unit_test(bad_arguments_leave_a_session_as_it_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
