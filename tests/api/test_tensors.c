/* Tensors, and the calls that take them. */
#include "trial.h"

static rnn_status try_wrap(int type, const int64_t *shape, const int64_t *strides, int rank,
                           void *data, int64_t count, rnn_tensor **tensor) {
    return rnn_tensor_wrap(test_engine(), type, shape, strides, rank, data, count, tensor);
}

static void convert(int from_type, void *from, int to_type, void *to, int64_t count) {
    rnn_tensor *source = wrap(from_type, from, NO_AXIS, NO_AXIS, count);
    rnn_tensor *target = wrap(to_type, to, NO_AXIS, NO_AXIS, count);
    if (to_type >= RNN_TYPE_U8) OK(rnn_tensor_set_quantization(target, 2, 1));
    OK(rnn_tensor_copy(source, target));
    rnn_tensor_destroy(target);
    rnn_tensor_destroy(source);
}

/* Every finite number, then the point halfway to the next, and both neighbours of that. */
TEST(halves_widen_exactly_and_round_to_even) {
    enum { ALL = 1 << 15 };
    static uint16_t bits[ALL];
    static float wide[ALL];
    for (int at = 0; at < ALL; at++) bits[at] = (uint16_t)at;
    for (int type = RNN_TYPE_BF16; type <= RNN_TYPE_F16; type++) {
        const int fraction = type == RNN_TYPE_F16 ? 10 : 7;
        const int bias = type == RNN_TYPE_F16 ? 15 : 127;
        const int infinity = (2 * bias + 1) << fraction;
        convert(type, bits, RNN_TYPE_F32, wide, ALL);
        assert_true(isinf(wide[infinity]) && isnan(wide[infinity + 1]));
        for (int at = 0; at < infinity; at++) {
            const int exponent = at >> fraction;
            const double unit = ldexp(1, (exponent ? exponent : 1) - bias - fraction);
            assert_true(wide[at] == unit * (at % (1 << fraction) + (exponent ? 1 << fraction : 0)));
            if (at % 7 > 1 && at != infinity - 1) continue;
            const float half = (float)(wide[at] + unit / 2);
            uint16_t got[5];
            convert(
                RNN_TYPE_F32,
                (float[]){nextafterf(half, 0), -half, nextafterf(half, INFINITY), NAN, INFINITY},
                type, got, 5);
            assert_true(got[0] == at && got[1] == 0x8000 + at + at % 2 && got[2] == at + 1);
            assert_true(got[3] % 0x8000 > infinity && got[4] == infinity);
        }
    }
}

TEST(codes_round_to_even_and_saturate) {
    float values[] = {0.25F, 0.75F, -0.5F, 1e9F, -INFINITY};
    uint8_t unsigned_codes[5];
    int8_t signed_codes[5];
    int16_t wide_codes[5];
    convert(RNN_TYPE_F32, values, RNN_TYPE_U8, unsigned_codes, 5);
    convert(RNN_TYPE_F32, values, RNN_TYPE_S8, signed_codes, 5);
    convert(RNN_TYPE_F32, values, RNN_TYPE_S16, wide_codes, 5);
    assert_memory_equal(unsigned_codes, ((uint8_t[]){2, 2, 0, 255, 0}), 5);
    assert_memory_equal(signed_codes, ((int8_t[]){2, 2, 0, 127, -128}), 5);
    assert_memory_equal(wide_codes, ((int16_t[]){2, 2, 0, 32767, -32768}), 10);
}

TEST(a_copy_follows_strides_and_leaves_the_gaps) {
    int32_t ids[] = {1, 2, 3, 4, 5, INT32_MAX};
    int32_t turned[8] = {0};
    rnn_tensor *source = wrap(RNN_TYPE_S32, ids, NO_AXIS, 2, 3);
    rnn_tensor *target = NULL;
    OK(try_wrap(RNN_TYPE_S32, (int64_t[]){2, 3}, (int64_t[]){1, 3}, 2, turned, 8, &target));
    OK(rnn_tensor_copy(source, target));
    assert_memory_equal(turned, ((int32_t[]){1, 4, 0, 2, 5, 0, 3, INT32_MAX}), sizeof turned);
    int64_t axes[2];
    OK(rnn_tensor_get_strides(target, axes, 2));
    assert_true(axes[0] == 1 && axes[1] == 3);
    OK(rnn_tensor_get_shape(target, axes, 2));
    assert_true(axes[0] == 2 && axes[1] == 3);
    assert_int_equal(QUERY(rnn_tensor_query, target, RNN_TENSOR_COUNT), 6);
    REFUSED(rnn_tensor_get_shape(target, axes, 1), RNN_INVALID_ARGUMENT, "expected 2");
    REFUSED(rnn_tensor_copy(source, source), RNN_INVALID_ARGUMENT, "overlaps");
    REFUSED(rnn_tensor_set_quantization(source, 1, 0), RNN_INVALID_ARGUMENT, "s32");
    rnn_tensor_destroy(target);

    REFUSED(try_wrap(RNN_TYPE_F32, axes, (int64_t[]){1, 3}, 2, turned, 7, &target),
            RNN_INVALID_ARGUMENT, "spans 8");
    REFUSED(try_wrap(RNN_TYPE_F32, axes, (int64_t[]){2, 1}, 2, turned, 8, &target),
            RNN_INVALID_ARGUMENT, "overlap");
    REFUSED(try_wrap(RNN_TYPE_F32, axes, (int64_t[]){-3, 1}, 2, turned, 8, &target),
            RNN_INVALID_ARGUMENT, "stride is -3");
    REFUSED(
        try_wrap(RNN_TYPE_F32, (int64_t[]){1, 1, 1, 1, 1, 1, 1, 1, 1}, NULL, 9, turned, 8, &target),
        RNN_LIMIT_EXCEEDED, "rank is 9");
    REFUSED(try_wrap(RNN_TYPE_F32, (int64_t[]){1LL << 40, 1LL << 40}, NULL, 2, turned, 8, &target),
            RNN_LIMIT_EXCEEDED, "2^48");
    REFUSED(try_wrap(RNN_F32, axes, NULL, 2, turned, 8, &target), RNN_INVALID_ARGUMENT,
            "type is 900");
    assert_null(target);
    rnn_tensor_destroy(source);
}

/* A tensor of a random type and layout, beside a plain one around `values`. */
typedef struct {
    rnn_tensor *typed, *plain;
    float *values;
    void *memory;
    int64_t count, floats;
} Pair;

static Pair create_pair(int64_t outer, int64_t middle, int64_t width) {
    const int lacking = outer == NO_AXIS;
    const int64_t shape[] = {llabs(outer), middle, width};
    const int type = RNN_TYPE_F32 + random_below(6);
    int64_t strides[3];
    int64_t extent = 1;
    for (int taken = 0, first = random_below(3); taken < 3; taken++) {
        const int axis = (first + 2 * taken) % 3;
        strides[axis] = extent + random_below(2);
        extent = strides[axis] * shape[axis];
    }
    Pair pair = {
        .count = shape[0] * middle * width, .floats = extent, .memory = guarded_allocate(extent)};
    pair.values = random_floats(pair.count, 1);
    pair.plain = wrap(RNN_TYPE_F32, pair.values, outer, middle, width);
    OK(try_wrap(type, shape + lacking, strides + lacking, 3 - lacking, pair.memory, extent,
                &pair.typed));
    if (type >= RNN_TYPE_U8) OK(rnn_tensor_set_quantization(pair.typed, 100, 20));
    return pair;
}

static Pair equal_pair(int64_t outer, int64_t middle, int64_t width) {
    const Pair pair = create_pair(outer, middle, width);
    OK(rnn_tensor_copy(pair.plain, pair.typed));
    OK(rnn_tensor_copy(pair.typed, pair.plain));
    return pair;
}

static void free_pair(Pair pair) {
    rnn_tensor_destroy(pair.typed);
    rnn_tensor_destroy(pair.plain);
    guarded_free(pair.memory, pair.floats);
    free(pair.values);
}

/* The typed one must hold what the plain one rounds to. Frees the pair. */
static void check_pair(Pair pair) {
    const size_t bytes = pair.floats * sizeof(float);
    void *got = memcpy(non_null(malloc(bytes + 1)), pair.memory, bytes);
    OK(rnn_tensor_copy(pair.plain, pair.typed));
    assert_memory_equal(got, pair.memory, bytes);
    free(got);
    free_pair(pair);
}

static void check_backward(const Network *network, rnn_session *const sessions[2],
                           const int64_t axes[2], Pair output_gradient) {
    const bool takes_tokens = network->layers[0].vocabulary;
    const Pair input_gradient = create_pair(axes[0], axes[1], network->inputs);
    OK(rnn_backward_tensors(sessions[0], NULL, output_gradient.typed,
                            takes_tokens ? NULL : input_gradient.typed, 0));
    OK(rnn_backward(sessions[1], output_gradient.values, output_gradient.count,
                    input_gradient.values, takes_tokens ? 0 : input_gradient.count, 0));
    (takes_tokens ? free_pair : check_pair)(input_gradient);
    free_pair(output_gradient);
}

static void check_calls(const Network *network, bool trains) {
    const int64_t steps = 1 + random_below(3) * 20;
    const int64_t batch = 1 + random_below(5);
    const int flags = RNN_CONTINUE | 2 * random_below(4) | RNN_LAST_STEP * random_below(3);
    const int64_t axes[] = {flags & RNN_BATCH_FIRST ? batch : steps,
                            flags & RNN_BATCH_FIRST ? steps : batch};
    const bool one_step = flags >= RNN_LAST_STEP;
    int index = 0;
    while (!network->layers[index].cell) index++;
    const Layer *layer = &network->layers[index];
    rnn_model *model = build_model(network);
    rnn_plan *plan = create_plan_for(trains ? TRAINING : INFERENCE, model, RNN_ISA_BEST, 2);
    rnn_session *sessions[] = {session_on(plan), session_on(plan)};

    const Pair state = equal_pair(side_count(layer), batch, side_width(layer));
    OK(rnn_session_set_state_tensor(sessions[0], index, RNN_HIDDEN, state.typed));
    OK(rnn_session_set_state(sessions[1], index, RNN_HIDDEN, state.values, state.count));
    const Pair input = equal_pair(axes[0], axes[1], network->inputs);
    for (int at = 0; at < 2; at++) {
        OK(rnn_session_set_lengths(
            sessions[at], (int32_t[]){(int32_t)steps / 2, 0, 1, (int32_t)steps, 1}, batch));
        if (uses_attention(network))
            OK(rnn_session_set_attention(sessions[at], input.values, steps * batch));
    }
    const Pair output = create_pair(one_step ? NO_AXIS : axes[0], one_step ? batch : axes[1],
                                    network_width(network));
    if (network->layers[0].vocabulary) {
        int32_t ids[41 * 5];
        for (int at = 0; at < COUNT(ids); at++) ids[at] = at % 11;
        rnn_tensor *tokens = wrap(RNN_TYPE_S32, ids, NO_AXIS, axes[0], axes[1]);
        OK(rnn_execute_tensors(sessions[0], tokens, output.typed, flags));
        OK(rnn_execute_tokens(sessions[1], steps, batch, ids, steps * batch, output.values,
                              output.count, flags));
        rnn_tensor_destroy(tokens);
    } else {
        OK(rnn_execute_tensors(sessions[0], input.typed, output.typed, flags));
        OK(rnn_execute(sessions[1], steps, batch, input.values, input.count, output.values,
                       output.count, flags));
    }
    check_pair(output);
    free_pair(input);

    if (trains) {
        OK(rnn_session_set_state_tensor(sessions[0], index, RNN_FINAL_HIDDEN_GRADIENT,
                                        state.typed));
        OK(rnn_session_set_state(sessions[1], index, RNN_FINAL_HIDDEN_GRADIENT, state.values,
                                 state.count));
        check_backward(network, sessions, axes,
                       equal_pair(one_step ? NO_AXIS : axes[0], one_step ? batch : axes[1],
                                  network_width(network)));
        const Pair gradient =
            create_pair(NO_AXIS, layer->inputs, (int64_t)gate_count(layer) * layer->units);
        OK(rnn_session_get_gradient_tensor(sessions[0], index, 0, RNN_INPUT_WEIGHTS, RNN_KERAS,
                                           gradient.typed));
        OK(rnn_session_get_gradient(sessions[1], index, 0, RNN_INPUT_WEIGHTS, RNN_KERAS,
                                    gradient.values, gradient.count));
        check_pair(gradient);
    }
    const int which = trains ? RNN_INITIAL_HIDDEN_GRADIENT : RNN_HIDDEN;
    OK(rnn_session_get_state_tensor(sessions[0], index, which, state.typed));
    OK(rnn_session_get_state(sessions[1], index, which, state.values, state.count));
    check_pair(state);
    for (int at = 0; at < 2; at++) rnn_session_destroy(sessions[at]);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
}

TEST(a_call_on_tensors_gives_what_the_plain_one_does) {
    FOR_EACH_SEED(seed, 80) {
        seed_random(seed);
        Network network = random_network(seed % 4 == 0);
        check_calls(&network, seed % 2);
        free_network(&network);
    }
}

TEST(weights_go_in_and_out_in_any_type) {
    Network network = {.inputs = 5};
    add_recurrent(&network, RNN_CELL_GRU, 4, 0, RNN_FORWARD);
    rnn_model *model = build_model(&network);
    for (int round = 0; round < 20; round++) {
        const Pair given = equal_pair(NO_AXIS, 5, 12);
        float back[60];
        REFUSED(rnn_model_set_weights_tensor(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONNX, given.typed),
                RNN_INVALID_ARGUMENT, "is [5, 12]; expected [12, 5]");
        OK(rnn_model_set_weights_tensor(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_KERAS, given.typed));
        OK(rnn_model_get_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_KERAS, back, 60));
        assert_memory_equal(back, given.values, sizeof back);
        free_pair(given);
        const Pair taken = create_pair(NO_AXIS, 12, 5);
        OK(rnn_model_get_weights_tensor(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONNX, taken.typed));
        OK(rnn_model_get_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_ONNX, taken.values, 60));
        check_pair(taken);
    }
    rnn_model_destroy(model);
    free_network(&network);
}

TEST(a_tensor_that_does_not_fit_the_call_is_refused) {
    Network network = {.inputs = 3};
    add_recurrent(&network, RNN_CELL_VANILLA, 2, 0, RNN_FORWARD);
    rnn_model *model = build_model(&network);
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    rnn_engine *engine = NULL;
    rnn_tensor *input = NULL;
    void *data = NULL;
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    OK(rnn_tensor_create(engine, RNN_TYPE_U8, (int64_t[]){4, 1, 3}, 3, &input));
    rnn_engine_destroy(engine);
    OK(rnn_tensor_get_data(input, &data));
    rnn_tensor *inside = wrap(RNN_TYPE_F16, data, NO_AXIS, 1, 2);
    rnn_tensor *turned = wrap(RNN_TYPE_F32, (float[8]){0}, 1, 4, 2);
    REFUSED(rnn_execute_tensors(session, input, turned, 0), RNN_INVALID_STATE, "input is u8",
            "rnn_tensor_set_quantization");
    OK(rnn_tensor_set_quantization(input, 1, 0));
    REFUSED(rnn_execute_tensors(session, input, turned, 0), RNN_INVALID_ARGUMENT,
            "output is [1, 4, 2]; expected [4, 1, 2]");
    REFUSED(rnn_execute_tensors(session, input, inside, RNN_LAST_STEP), RNN_INVALID_ARGUMENT,
            "overlaps");
    REFUSED(rnn_execute_tensors(session, inside, turned, 0), RNN_INVALID_ARGUMENT,
            "input is [1, 2]");
    REFUSED(rnn_execute_tensors(session, input, NULL, 0), RNN_INVALID_ARGUMENT, "output is NULL");
    REFUSED(rnn_session_set_state_tensor(session, 0, RNN_HIDDEN, input), RNN_INVALID_ARGUMENT,
            "expected [1, 1, 2]");
    REFUSED(rnn_tensor_copy(input, turned), RNN_INVALID_ARGUMENT, "source is [4, 1, 3]");
    assert_int_equal(QUERY(rnn_session_query, session, RNN_SESSION_BATCH), 0);
    rnn_tensor_destroy(turned);
    rnn_tensor_destroy(inside);
    rnn_tensor_destroy(input);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
    free_network(&network);
}

TEST(a_nan_that_has_no_code_is_reported_and_written_as_zero) {
    Network network = {.inputs = 1};
    add_recurrent(&network, RNN_CELL_VANILLA, 1, 0, RNN_FORWARD);
    rnn_model *model = build_model(&network);
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    float numbers[] = {0.5F, NAN};
    int16_t codes[2];
    rnn_tensor *input = wrap(RNN_TYPE_F32, numbers, 1, 2, 1);
    rnn_tensor *output = wrap(RNN_TYPE_S16, codes, 1, 2, 1);
    OK(rnn_tensor_set_quantization(output, 100, 7));
    REFUSED(rnn_tensor_copy(input, output), RNN_NOT_FINITE, "s16", "NaN");
    assert_true(codes[0] == 57 && codes[1] == 7);
    codes[1] = 0;
    REFUSED(rnn_execute_tensors(session, input, output, 0), RNN_NOT_FINITE, "output is s16");
    assert_int_equal(codes[1], 7);
    REFUSED(rnn_session_get_state_tensor(session, 0, RNN_HIDDEN, output), RNN_NOT_FINITE, "state");
    numbers[1] = 0;
    OK(rnn_execute_tensors(session, input, output, 0));
    rnn_tensor_destroy(output);
    rnn_tensor_destroy(input);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
    free_network(&network);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(halves_widen_exactly_and_round_to_even),
        cmocka_unit_test(codes_round_to_even_and_saturate),
        cmocka_unit_test(a_copy_follows_strides_and_leaves_the_gaps),
        cmocka_unit_test(a_call_on_tensors_gives_what_the_plain_one_does),
        cmocka_unit_test(weights_go_in_and_out_in_any_type),
        cmocka_unit_test(a_tensor_that_does_not_fit_the_call_is_refused),
        cmocka_unit_test(a_nan_that_has_no_code_is_reported_and_written_as_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
