/* The rules of ports, on the smallest graphs that show them. */
#include "small_graphs.h"
#include "trial.h"

TEST(a_model_lists_its_ports_in_order) {
    rnn_model *model = accumulator();
    const char *first = NULL;
    OK(rnn_model_get_port_name(model, RNN_INPUT_PORT, 0, &first));
    rnn_plan *plan = create_plan(model, RNN_ISA_BEST, 1);
    for (int type = RNN_TYPE_F32; type <= RNN_TYPE_BOOL; type++) {
        const char *name = rnn_constant_name(type);
        Shape shape = {.rank = type - RNN_TYPE_F32};
        for (int axis = 0; axis < shape.rank; axis++) shape.sizes[axis] = axis % 3 ? axis : -1;
        add_input(model, name, type, shape);
        check_port(model, RNN_INPUT_PORT, 2 + type - RNN_TYPE_F32, name, type, shape, -1);
    }
    rnn_plan_destroy(plan);
    assert_string_equal(first, "x"); /* a name lasts as long as the model */
    assert_int_equal(QUERY(rnn_model_get_port_count, model, RNN_INPUT_PORT), 11);
    assert_int_equal(QUERY(rnn_model_get_port_count, model, RNN_OUTPUT_PORT), 2);
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_NODE_COUNT), 2);
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_LAYER_COUNT), 0);
    check_port(model, RNN_INPUT_PORT, 0, "x", RNN_TYPE_F32, SHAPE(-1, 2), -1);
    check_port(model, RNN_INPUT_PORT, 1, "total", RNN_TYPE_F32, SHAPE(-1, 2), 0);
    check_port(model, RNN_OUTPUT_PORT, 0, "next", RNN_TYPE_F32, ANY_SHAPE, 1);
    check_port(model, RNN_OUTPUT_PORT, 1, "y", RNN_TYPE_F32, SHAPE(-1, 2), -1);
    rnn_model_destroy(model);
}

TEST(a_plan_keeps_the_graph_and_its_constants_as_they_were) {
    float factors[] = {2, 3};
    rnn_model *model = create_graph();
    add_input(model, "x", RNN_TYPE_F32, SHAPE(2));
    add_output(model, "y", RNN_TYPE_F32, SHAPE(2));
    add_constant(model, "factors", RNN_TYPE_F32, factors, SHAPE(2));
    OK(rnn_model_add_node(model, "Mul", "x, factors", "y", NULL));
    factors[0] = factors[1] = 10;
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    OK(rnn_model_carry(model, "y", "x"));
    add_input(model, "more", RNN_TYPE_F32, SCALAR);
    bind_input(session, "x", RNN_TYPE_F32, factors, SHAPE(2));
    OK(rnn_session_run(session, 0));
    EXPECT_FLOATS(copy_of_output(session, "y", RNN_TYPE_F32, SHAPE(2)), 20, 30);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

TEST(states_may_swap_and_grow) {
    rnn_model *model = create_graph();
    const char *names[][2] = {{"b", "a"}, {"a", "b"}, {"longer", "history"}};
    for (int at = 0; at < COUNT(names); at++) {
        add_output(model, names[at][0], RNN_TYPE_F32, ANY_SHAPE);
        add_input(model, names[at][1], RNN_TYPE_F32, SHAPE(-1));
        OK(rnn_model_carry(model, names[at][0], names[at][1]));
    }
    OK(rnn_model_add_node(model, "Concat", "history, a", "longer", "axis=0"));
    rnn_session *session = session_of(model);
    OK(set_carried(session, "a", RNN_TYPE_F32, (float[]){1}, SHAPE(1)));
    OK(set_carried(session, "b", RNN_TYPE_F32, (float[]){2, 3}, SHAPE(2)));
    OK(set_carried(session, "history", RNN_TYPE_F32, NULL, SHAPE(0)));
    for (int run = 0; run < 3; run++) OK(rnn_session_run(session, RNN_CONTINUE));
    float got[4];
    OK(get_carried(session, "history", RNN_TYPE_F32, got, SHAPE(4)));
    EXPECT_FLOATS(got, 1, 2, 3, 1);
    EXPECT_FLOATS(copy_of_output(session, "longer", RNN_TYPE_F32, SHAPE(4)), 1, 2, 3, 1);
    OK(get_carried(session, "a", RNN_TYPE_F32, got, SHAPE(2)));
    EXPECT_FLOATS(got, 2, 3);
    /* They start again with the shapes that were set. */
    OK(rnn_session_run(session, 0));
    EXPECT_FLOATS(copy_of_output(session, "longer", RNN_TYPE_F32, SHAPE(1)), 0);
    rnn_session_destroy(session);
}

TEST(a_state_must_suit_its_input) {
    rnn_model *model = one_node("Concat", "a,b", RNN_TYPE_F32, "axis=0");
    OK(rnn_model_carry(model, "y", "a"));
    rnn_session *session = session_of(model);
    bind_input(session, "b", RNN_TYPE_F32, (float[]){1}, SHAPE(1));
    REFUSED(rnn_session_run(session, 0), RNN_INVALID_STATE, "\"a\"", "rnn_session_set_carried");
    rnn_session_destroy(session);

    model = one_node("Concat", "b", RNN_TYPE_F32, "axis=0");
    add_input(model, "a", RNN_TYPE_F32, SHAPE(2));
    OK(rnn_model_carry(model, "y", "a"));
    session = session_of(model);
    bind_input(session, "b", RNN_TYPE_F32, (float[]){1}, SHAPE(1));
    REFUSED(rnn_session_run(session, 0), RNN_INVALID_ARGUMENT, "\"a\" would be [1]",
            "expected [2]");
    rnn_session_destroy(session);
}

TEST(an_output_whose_size_depends_on_values_is_copied) {
    rnn_session *session = session_of(one_node("Range", "a,b,c", RNN_TYPE_S64, NULL));
    const int64_t start = 1LL << 40;
    int64_t end = start + 5;
    rnn_tensor *earlier = NULL;
    bind_input(session, "a", RNN_TYPE_S64, &start, SCALAR);
    bind_input(session, "b", RNN_TYPE_S64, &end, SCALAR);
    bind_input(session, "c", RNN_TYPE_S64, (int64_t[]){2}, SCALAR);
    REFUSED(rnn_session_copy_output(session, "y", &earlier), RNN_INVALID_STATE, "not known yet");
    OK(rnn_session_run(session, 0));
    OK(rnn_session_copy_output(session, "y", &earlier));
    for (int64_t count = 4; count >= 0; count--) {
        end = start + 2 * count;
        OK(rnn_session_run(session, 0));
        const int64_t *got = copy_of_output(session, "y", RNN_TYPE_S64, SHAPE(count));
        for (int at = 0; at < count; at++) assert_int_equal(got[at], start + 2L * at);
    }
    rnn_session_destroy(session);
    void *data = NULL;
    OK(rnn_tensor_get_data(earlier, &data));
    assert_memory_equal(data, ((int64_t[]){start, start + 2, start + 4}), sizeof(int64_t[3]));
    rnn_tensor_destroy(earlier);
}

/* Zeros would pass for a result. */
TEST(a_run_that_failed_has_no_output_to_copy) {
    rnn_session *session = session_of(one_node("Div", "a,b", RNN_TYPE_S32, NULL));
    int32_t divisor = 2;
    bind_input(session, "a", RNN_TYPE_S32, (int32_t[]){-7}, SCALAR);
    bind_input(session, "b", RNN_TYPE_S32, &divisor, SCALAR);
    OK(rnn_session_run(session, 0));
    assert_int_equal(*(const int32_t *)copy_of_output(session, "y", RNN_TYPE_S32, SCALAR), -3);
    divisor = 0;
    REFUSED(rnn_session_run(session, 0), RNN_INVALID_ARGUMENT, "Div", "by 0");
    rnn_tensor *copy = NULL;
    REFUSED(rnn_session_copy_output(session, "y", &copy), RNN_INVALID_STATE, "rnn_session_run");
    rnn_session_destroy(session);
}

TEST(a_bound_tensor_is_pointed_at_other_memory) {
    rnn_session *session = session_of(accumulator());
    float frames[3][2] = {{1, 2}, {10, 20}, {100, 200}};
    float sums[3][2] = {{0}};
    rnn_tensor *x = wrap_shaped(RNN_TYPE_F32, frames[2], SHAPE(1, 2));
    rnn_tensor *y = wrap_shaped(RNN_TYPE_F32, sums[2], SHAPE(1, 2));
    OK(rnn_session_bind_input(session, "x", x));
    OK(rnn_session_bind_output(session, "y", y));
    for (int at = 0; at < 3; at++) {
        OK(rnn_tensor_set_data(x, frames[at], 2));
        OK(rnn_tensor_set_data(y, sums[at], 2));
        REFUSED(rnn_tensor_set_data(x, sums, 1), RNN_INVALID_ARGUMENT, "count is 1", "spans 2");
        REFUSED(rnn_tensor_set_data(y, NULL, 2), RNN_INVALID_ARGUMENT, "data is NULL");
        OK(rnn_session_run(session, RNN_CONTINUE));
    }
    EXPECT_FLOATS(sums, 1, 2, 11, 22, 111, 222);
    OK(rnn_tensor_set_data(y, frames[2] - 1, 2));
    REFUSED(rnn_session_run(session, RNN_CONTINUE), RNN_INVALID_ARGUMENT, "overlaps");
    OK(rnn_session_bind_output(session, "y", NULL));
    OK(rnn_session_run(session, RNN_CONTINUE));
    EXPECT_FLOATS(frames, 1, 2, 10, 20, 100, 200);
    EXPECT_FLOATS(copy_of_output(session, "y", RNN_TYPE_F32, SHAPE(1, 2)), 211, 422);
    rnn_tensor_destroy(x);
    rnn_tensor_destroy(y);

    REFUSED(rnn_tensor_set_data(NULL, sums, 2), RNN_INVALID_ARGUMENT, "tensor is NULL");
    OK(rnn_tensor_create(test_engine(), RNN_TYPE_F32, NULL, 0, &x));
    OK(rnn_session_copy_output(session, "y", &y));
    REFUSED(rnn_tensor_set_data(x, sums, 2), RNN_INVALID_STATE, "rnn_tensor_wrap");
    REFUSED(rnn_tensor_set_data(y, sums, 2), RNN_INVALID_STATE, "rnn_tensor_wrap");
    rnn_tensor_destroy(x);
    rnn_tensor_destroy(y);
    rnn_session_destroy(session);
}

TEST(an_output_may_be_the_very_tensor_of_an_input) {
    enum { SIZE = 35, NUMBERS = SIZE * SIZE };
    rnn_model *model = one_node("Gemm", "a,b,c", RNN_TYPE_F32, "alpha=0.5, beta=-2, transB=1");
    const char *names[] = {"a", "b", "c"};
    FOR_EACH_ISA(isa) {
        rnn_session *session = create_session(model, isa, 1);
        float *all = random_floats(3L * NUMBERS, 1);
        float(*matrices)[SIZE][SIZE] = (void *)all;
        for (int at = 0; at < 3; at++)
            bind_input(session, names[at], RNN_TYPE_F32, matrices[at], SHAPE(SIZE, SIZE));
        for (int shared = 0; shared < 3; shared++) {
            double wanted[NUMBERS];
            for (int at = 0; at < NUMBERS; at++) {
                wanted[at] = -2.0 * matrices[2][at / SIZE][at % SIZE];
                for (int k = 0; k < SIZE; k++)
                    wanted[at] += 0.5 * matrices[0][at / SIZE][k] * matrices[1][at % SIZE][k];
            }
            bind_output(session, "y", RNN_TYPE_F32, matrices[shared], SHAPE(SIZE, SIZE));
            OK(rnn_session_run(session, 0));
            assert_close(names[shared], (float *)matrices[shared], wanted, NUMBERS);
        }
        free(all);
        rnn_session_destroy(session);
    }
    rnn_model_destroy(model);
}

static rnn_tensor *wrap_strided(int type, void *data, Shape shape, Shape strides, int64_t count) {
    rnn_tensor *tensor = NULL;
    OK(rnn_tensor_wrap(test_engine(), type, shape.sizes, strides.sizes, shape.rank, data, count,
                       &tensor));
    return tensor;
}

TEST(other_overlaps_are_refused) {
    rnn_model *model = one_node("Neg", "x", RNN_TYPE_F32, NULL);
    add_output(model, "z", RNN_TYPE_F32, ANY_SHAPE);
    OK(rnn_model_add_node(model, "Mul", "x, x", "z", NULL));
    rnn_session *session = session_of(model);
    float memory[8] = {1, 2, 3, 4};
    bind_input(session, "x", RNN_TYPE_F32, memory, SHAPE(2, 2));
    rnn_tensor *overlapping[] = {wrap_shaped(RNN_TYPE_F32, memory + 3, SHAPE(2, 2)),
                                 wrap_shaped(RNN_TYPE_F16, memory, SHAPE(2, 2)),
                                 wrap_strided(RNN_TYPE_F32, memory, SHAPE(2, 2), SHAPE(1, 2), 4)};
    for (int at = 0; at < COUNT(overlapping); at++) {
        OK(rnn_session_bind_output(session, "y", overlapping[at]));
        rnn_tensor_destroy(overlapping[at]);
        REFUSED(rnn_session_run(session, 0), RNN_INVALID_ARGUMENT, "\"y\" overlaps that of \"x\"");
    }
    bind_output(session, "y", RNN_TYPE_F32, memory, SHAPE(2, 2));
    bind_output(session, "z", RNN_TYPE_F32, memory, SHAPE(2, 2));
    REFUSED(rnn_session_run(session, 0), RNN_INVALID_ARGUMENT, "\"z\" overlaps that of \"y\"");
    bind_output(session, "z", RNN_TYPE_F32, memory + 4, SHAPE(2, 2));
    OK(rnn_session_run(session, 0));
    EXPECT_FLOATS(memory, -1, -2, -3, -4, 1, 4, 9, 16);
    rnn_session_destroy(session);
}

/* The place of an element, by its index in the dense order. */
static int64_t place_of(int64_t index, Shape shape, Shape strides) {
    int64_t place = 0;
    for (int64_t axis = shape.rank; axis-- > 0; index /= shape.sizes[axis])
        place += index % shape.sizes[axis] * strides.sizes[axis];
    return place;
}

/* With the axes in a random order, and with gaps. */
static Shape random_strides(Shape shape, int64_t *extent) {
    Shape strides = {.rank = shape.rank};
    *extent = 1;
    for (int taken = 0; taken < shape.rank;) {
        const int axis = random_below((int)shape.rank);
        if (strides.sizes[axis]) continue;
        strides.sizes[axis] = *extent + random_below(2);
        *extent += (shape.sizes[axis] - 1) * strides.sizes[axis];
        taken++;
    }
    return strides;
}

TEST(a_tensor_of_any_rank_may_have_any_strides) {
    rnn_model *model = one_node("Neg", "x", RNN_TYPE_F32, NULL);
    add_input(model, "i", RNN_TYPE_S32, ANY_SHAPE);
    add_output(model, "j", RNN_TYPE_S32, ANY_SHAPE);
    OK(rnn_model_add_node(model, "Neg", "i", "j", NULL));
    rnn_session *session = session_of(model);
    FOR_EACH_SEED(seed, 27) {
        seed_random(seed);
        Shape shape = {.rank = seed % 9};
        for (int axis = 0; axis < shape.rank; axis++) shape.sizes[axis] = 1 + random_below(3);
        int64_t extents[2];
        const Shape from = random_strides(shape, extents);
        const Shape to = random_strides(shape, extents + 1);
        float *x = guarded_allocate(extents[0]);
        float *y = guarded_allocate(extents[1]);
        int32_t *i = guarded_allocate(extents[0]);
        int32_t *j = guarded_allocate(extents[1]);
        for (int at = 0; at < count_of(shape); at++) {
            x[place_of(at, shape, from)] = (float)at + 0.5F;
            i[place_of(at, shape, from)] = INT32_MAX - at;
        }
        rnn_tensor *tensors[] = {wrap_strided(RNN_TYPE_F32, x, shape, from, extents[0]),
                                 wrap_strided(RNN_TYPE_S32, i, shape, from, extents[0]),
                                 wrap_strided(RNN_TYPE_F32, y, shape, to, extents[1]),
                                 wrap_strided(RNN_TYPE_S32, j, shape, to, extents[1])};
        OK(rnn_session_bind_input(session, "x", tensors[0]));
        OK(rnn_session_bind_input(session, "i", tensors[1]));
        OK(rnn_session_bind_output(session, "y", tensors[2]));
        OK(rnn_session_bind_output(session, "j", tensors[3]));
        OK(rnn_session_run(session, 0));
        for (int at = 0; at < count_of(shape); at++) {
            assert_true(y[place_of(at, shape, to)] == -(float)at - 0.5F);
            assert_int_equal(j[place_of(at, shape, to)], at - INT32_MAX);
        }
        int64_t written = 0;
        for (int at = 0; at < extents[1]; at++) written += !isnan(y[at]) + (j[at] != -1);
        assert_int_equal(written, 2 * count_of(shape));
        for (int at = 0; at < COUNT(tensors); at++) rnn_tensor_destroy(tensors[at]);
        guarded_free(x, extents[0]);
        guarded_free(i, extents[0]);
        guarded_free(y, extents[1]);
        guarded_free(j, extents[1]);
    }
    rnn_session_destroy(session);
}

/* On OpenCL it is in the device's memory. Its codes hold quarters. */
static rnn_tensor *create_holding(int type, Shape shape, const float *numbers) {
    rnn_tensor *tensor = NULL;
    OK(rnn_tensor_create(test_engine(), type, shape.sizes, shape.rank, &tensor));
    if (type >= RNN_TYPE_U8)
        OK(rnn_tensor_set_quantization(tensor, 4, type == RNN_TYPE_U8 ? 100 : 0));
    rnn_tensor *plain = wrap_shaped(RNN_TYPE_F32, numbers, shape);
    OK(rnn_tensor_copy(plain, tensor));
    rnn_tensor_destroy(plain);
    return tensor;
}

TEST(a_float_port_converts_narrow_and_quantized_tensors) {
    rnn_session *session = session_of(accumulator());
    float got[4];
    rnn_tensor *plain = wrap_shaped(RNN_TYPE_F32, got, SHAPE(2, 2));
    for (int from = RNN_TYPE_F32; from <= RNN_TYPE_S16; from++) {
        for (int to = RNN_TYPE_F32; to <= RNN_TYPE_S16; to++) {
            rnn_tensor *x = create_holding(from, SHAPE(2, 2), (float[]){0.25F, -3, 7.5F, 0});
            rnn_tensor *y = create_holding(to, SHAPE(2, 2), (float[]){1, 2, 3, -4});
            OK(rnn_session_set_carried(session, "total", y));
            OK(rnn_session_bind_input(session, "x", x));
            OK(rnn_session_bind_output(session, "y", y));
            OK(rnn_session_run(session, RNN_CONTINUE));
            OK(rnn_tensor_copy(y, plain));
            EXPECT_FLOATS(got, 1.25F, -1, 10.5F, -4);
            OK(rnn_session_get_carried(session, "total", x));
            OK(rnn_tensor_copy(x, plain));
            EXPECT_FLOATS(got, 1.25F, -1, 10.5F, -4);
            rnn_tensor_destroy(x);
            rnn_tensor_destroy(y);
        }
    }
    rnn_tensor_destroy(plain);
    rnn_session_destroy(session);
}

TEST(a_constant_may_be_narrow_or_quantized) {
    for (int type = RNN_TYPE_F32; type <= RNN_TYPE_S16; type++) {
        rnn_model *model = create_graph();
        rnn_tensor *value = create_holding(type, SHAPE(2), (float[]){-0.75F, 5});
        OK(rnn_model_add_constant(model, "value", value));
        rnn_tensor_destroy(value);
        OK(rnn_model_add_node(model, "Neg", "value", "y", NULL));
        add_output(model, "y", RNN_TYPE_F32, SHAPE(2));
        rnn_session *session = session_of(model);
        float y[2];
        bind_output(session, "y", RNN_TYPE_F32, y, SHAPE(2));
        OK(rnn_session_run(session, 0));
        EXPECT_FLOATS(y, 0.75F, -5);
        rnn_session_destroy(session);
    }
}

TEST(a_nan_that_has_no_code_is_reported_by_its_own_run_alone) {
    rnn_model *model = one_node("Sqrt", "x", RNN_TYPE_F32, NULL);
    add_output(model, "z", RNN_TYPE_F32, ANY_SHAPE);
    OK(rnn_model_add_node(model, "Neg", "y", "z", NULL));
    rnn_session *session = session_of(model);
    float x[] = {-1, 9};
    int8_t codes[2][2] = {{5, 5}, {5, 5}};
    bind_input(session, "x", RNN_TYPE_F32, x, SHAPE(2));
    for (int at = 0; at < 2; at++) {
        rnn_tensor *output = wrap_shaped(RNN_TYPE_S8, codes[at], SHAPE(2));
        OK(rnn_tensor_set_quantization(output, 10, 0));
        OK(rnn_session_bind_output(session, at ? "z" : "y", output));
        rnn_tensor_destroy(output);
    }
    REFUSED(rnn_session_run(session, 0), RNN_NOT_FINITE, "no code for NaN");
    assert_memory_equal(codes, ((int8_t[]){0, 30, 0, -30}), sizeof codes);
    x[0] = 4;
    OK(rnn_session_run(session, 0));
    assert_memory_equal(codes, ((int8_t[]){20, 30, -20, -30}), sizeof codes);
    rnn_session_destroy(session);
}

TEST(an_integer_port_takes_plain_integers_of_its_own_type) {
    const struct {
        int type;
        size_t size;
        const void *x, *y;
    } cases[] = {
        {RNN_TYPE_U8, 1, (uint8_t[]){0, 255}, (uint8_t[]){255, 0}},
        {RNN_TYPE_S8, 1, (int8_t[]){-128, 127}, (int8_t[]){127, -128}},
        {RNN_TYPE_S16, 2, (int16_t[]){INT16_MIN, INT16_MAX}, (int16_t[]){INT16_MAX, INT16_MIN}},
        {RNN_TYPE_S32, 4, (int32_t[]){INT32_MIN, INT32_MAX}, (int32_t[]){INT32_MAX, INT32_MIN}},
        {RNN_TYPE_S64, 8, (int64_t[]){INT64_MIN, INT64_MAX}, (int64_t[]){INT64_MAX, INT64_MIN}},
        {RNN_TYPE_BOOL, 1, (uint8_t[]){0, 7}, (uint8_t[]){1, 0}},
    };
    for (int at = 0; at < COUNT(cases); at++) {
        const int type = cases[at].type;
        rnn_model *model = create_graph();
        add_input(model, "x", type, SHAPE(2));
        add_output(model, "y", type, SHAPE(2));
        add_constant(model, "order", RNN_TYPE_S32, (int32_t[]){1, 0}, SHAPE(2));
        OK(rnn_model_add_node(model, "Gather", "x, order", "y", NULL));
        rnn_session *session = session_of(model);
        bind_input(session, "x", type, cases[at].x, SHAPE(2));
        for (int other = RNN_TYPE_F32; other <= RNN_TYPE_BOOL; other++) {
            rnn_tensor *tensor = wrap_shaped(other, (int64_t[2]){0}, SHAPE(2));
            if (other != type || rnn_tensor_set_quantization(tensor, 1, 0) == RNN_OK) {
                REFUSED(rnn_session_bind_input(session, "x", tensor), RNN_INVALID_ARGUMENT, "\"x\"",
                        "plain integers");
                REFUSED(rnn_session_bind_output(session, "y", tensor), RNN_INVALID_ARGUMENT,
                        "\"y\"", "plain integers");
            }
            rnn_tensor_destroy(tensor);
        }
        OK(rnn_session_run(session, 0));
        assert_memory_equal(copy_of_output(session, "y", type, SHAPE(2)), cases[at].y,
                            2 * cases[at].size);
        rnn_session_destroy(session);
    }
}

/* Two calls through the ports must give what the reference gives for both together. */
static void check_chain(const Network *network, rnn_session *session, int flags) {
    enum { STEPS = 3 };
    const bool takes_tokens = network->layers[0].vocabulary != 0;
    const int64_t inputs = network->inputs;
    const int64_t width = network_width(network);
    const Shape positions = flags & RNN_BATCH_FIRST ? SHAPE(1, STEPS) : SHAPE(STEPS, 1);
    const Shape in = SHAPE(positions.sizes[0], positions.sizes[1], inputs);
    const Shape out = flags & RNN_LAST_STEP ? SHAPE(1, width)
                                            : SHAPE(positions.sizes[0], positions.sizes[1], width);
    RowState state = initial_row_state(network);
    for (int call = 0; call < 2; call++) {
        float *input = random_input(network, STEPS);
        float *output = guarded_allocate(count_of(out));
        double *exact = non_null(calloc(STEPS * inputs, sizeof *exact));
        int32_t tokens[STEPS];
        for (int at = 0; at < STEPS * inputs; at++) exact[at] = input[at];
        for (int at = 0; at < STEPS; at++) tokens[at] = (int32_t)input[at];
        if (takes_tokens)
            bind_input(session, "input", RNN_TYPE_S32, tokens, positions);
        else
            bind_input(session, "input", RNN_TYPE_F32, input, in);
        bind_output(session, "output", RNN_TYPE_F32, output, out);
        OK(rnn_session_prepare(session));
        OK(rnn_session_run(session, call ? RNN_CONTINUE : 0));
        double *wanted = reference_run(network, &state, STEPS, exact, (double[STEPS]){0}, flags);
        assert_close("output", output, wanted, count_of(out));
        rnn_tensor *copy = NULL;
        REFUSED(rnn_session_copy_output(session, "output", &copy), RNN_INVALID_STATE, "was bound");
        free(wanted);
        free(exact);
        free(input);
        guarded_free(output, count_of(out));
    }
    free_row_state(&state);
}

TEST(a_chain_has_an_input_and_an_output) {
    const int all_flags[] = {0, RNN_BATCH_FIRST, RNN_LAST_STEP, RNN_BATCH_FIRST | RNN_LAST_STEP};
    for (int at = 0; at < 2 * COUNT(all_flags); at++) {
        const bool takes_tokens = at % 2;
        const int flags = all_flags[at / 2];
        Network network = {.inputs = takes_tokens ? 1 : 5};
        if (takes_tokens) add_embedding(&network, 9, 5);
        add_recurrent(&network, RNN_CELL_LSTM, 7, 0, RNN_FORWARD);
        add_dense(&network, 4, RNN_TANH);
        rnn_model *model = build_model(&network);
        OK(rnn_model_set_call_flags(model, flags));
        assert_int_equal(QUERY(rnn_model_get_port_count, model, RNN_INPUT_PORT), 1);
        assert_int_equal(QUERY(rnn_model_get_port_count, model, RNN_OUTPUT_PORT), 1);
        check_port(model, RNN_INPUT_PORT, 0, "input", takes_tokens ? RNN_TYPE_S32 : RNN_TYPE_F32,
                   takes_tokens ? SHAPE(-1, -1) : SHAPE(-1, -1, 5), -1);
        check_port(model, RNN_OUTPUT_PORT, 0, "output", RNN_TYPE_F32,
                   flags & RNN_LAST_STEP ? SHAPE(-1, 4) : SHAPE(-1, -1, 4), -1);
        FOR_EACH_ISA(isa) {
            rnn_session *session = create_session(model, isa, 1);
            check_chain(&network, session, flags);
            rnn_session_destroy(session);
        }
        rnn_model_destroy(model);
        free_network(&network);
    }
}

static rnn_model *small_chain(void) {
    rnn_model *model = NULL;
    OK(rnn_model_create(2, &model));
    OK(rnn_model_add_recurrent(model, RNN_CELL_GRU, 2, 0, RNN_FORWARD));
    OK(rnn_model_initialize_weights(model, 1));
    return model;
}

TEST(a_chain_takes_no_nodes_and_carries_no_ports) {
    rnn_model *model = small_chain();
    float numbers[4] = {0};
    rnn_tensor *tensor = wrap_shaped(RNN_TYPE_F32, numbers, SHAPE(1, 1, 2));
    const char *advice = "rnn_model_create_graph";
    REFUSED(rnn_model_add_node(model, "Neg", "output", "y", NULL), RNN_INVALID_STATE, advice);
    REFUSED(rnn_model_add_constant(model, "c", tensor), RNN_INVALID_STATE, advice);
    REFUSED(rnn_model_add_port(model, RNN_INPUT_PORT, "x", RNN_TYPE_F32, NULL, 0),
            RNN_INVALID_STATE, advice);
    REFUSED(rnn_model_carry(model, "output", "input"), RNN_INVALID_STATE, "RNN_CONTINUE");
    rnn_session *session = session_of(model);
    REFUSED(rnn_session_set_carried(session, "input", tensor), RNN_INVALID_ARGUMENT, "not carried");
    REFUSED(rnn_session_run(session, 0), RNN_INVALID_STATE, "\"input\" is not bound");
    OK(rnn_session_bind_input(session, "input", tensor));
    REFUSED(rnn_session_run(session, RNN_LAST_STEP), RNN_INVALID_ARGUMENT, "0 or RNN_CONTINUE");
    bind_output(session, "output", RNN_TYPE_F32, numbers + 2, SHAPE(1, 2));
    REFUSED(rnn_session_run(session, 0), RNN_INVALID_ARGUMENT, "[1, 2]", "[1, 1, 2]");
    rnn_tensor_destroy(tensor);
    rnn_session_destroy(session);
}

TEST(a_chain_follows_the_same_rule_for_overlaps) {
    rnn_session *session = session_of(small_chain());
    float numbers[5] = {1, 2, 3, 4};
    float wanted[4];
    OK(rnn_execute(session, 2, 1, numbers, 4, wanted, 4, 0));
    bind_input(session, "input", RNN_TYPE_F32, numbers, SHAPE(2, 1, 2));
    bind_output(session, "output", RNN_TYPE_F32, numbers, SHAPE(2, 1, 2));
    OK(rnn_session_run(session, 0));
    assert_memory_equal(numbers, wanted, sizeof wanted);
    bind_output(session, "output", RNN_TYPE_F32, numbers + 1, SHAPE(2, 1, 2));
    REFUSED(rnn_session_run(session, 0), RNN_INVALID_ARGUMENT, "overlaps");
    rnn_session_destroy(session);
}

TEST(a_chain_from_an_onnx_file_has_the_ports_of_the_file) {
    enum { BATCH = 2, STEPS = 5, INPUTS = 3, OUTPUTS = 2 };
    rnn_model *model = NULL;
    OK(rnn_model_load(committed_model("foreign/graph.onnx"), NULL, &model));
    check_port(model, RNN_INPUT_PORT, 0, "x", RNN_TYPE_F32, SHAPE(-1, -1, INPUTS), -1);
    check_port(model, RNN_OUTPUT_PORT, 0, "89", RNN_TYPE_F32, SHAPE(-1, OUTPUTS), -1);
    float *x = random_floats(1L * BATCH * STEPS * INPUTS, 1);
    FOR_EACH_ISA(isa) {
        rnn_session *session = create_session(model, isa, 1);
        float wanted[BATCH * OUTPUTS];
        OK(rnn_execute(session, STEPS, BATCH, x, 1L * BATCH * STEPS * INPUTS, wanted, COUNT(wanted),
                       RNN_AS_MODEL));
        bind_input(session, "x", RNN_TYPE_F32, x, SHAPE(BATCH, STEPS, INPUTS));
        OK(rnn_session_run(session, 0));
        assert_memory_equal(copy_of_output(session, "89", RNN_TYPE_F32, SHAPE(BATCH, OUTPUTS)),
                            wanted, sizeof wanted);
        rnn_session_destroy(session);
    }
    free(x);
    rnn_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_lists_its_ports_in_order),
        cmocka_unit_test(a_plan_keeps_the_graph_and_its_constants_as_they_were),
        cmocka_unit_test(states_may_swap_and_grow),
        cmocka_unit_test(a_state_must_suit_its_input),
        cmocka_unit_test(an_output_whose_size_depends_on_values_is_copied),
        cmocka_unit_test(a_run_that_failed_has_no_output_to_copy),
        cmocka_unit_test(a_bound_tensor_is_pointed_at_other_memory),
        cmocka_unit_test(an_output_may_be_the_very_tensor_of_an_input),
        cmocka_unit_test(other_overlaps_are_refused),
        cmocka_unit_test(a_tensor_of_any_rank_may_have_any_strides),
        cmocka_unit_test(a_float_port_converts_narrow_and_quantized_tensors),
        cmocka_unit_test(a_constant_may_be_narrow_or_quantized),
        cmocka_unit_test(a_nan_that_has_no_code_is_reported_by_its_own_run_alone),
        cmocka_unit_test(an_integer_port_takes_plain_integers_of_its_own_type),
        cmocka_unit_test(a_chain_has_an_input_and_an_output),
        cmocka_unit_test(a_chain_takes_no_nodes_and_carries_no_ports),
        cmocka_unit_test(a_chain_follows_the_same_rule_for_overlaps),
        cmocka_unit_test(a_chain_from_an_onnx_file_has_the_ports_of_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
