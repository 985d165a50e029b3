/* bf16, f16, int8 and int16: their accuracy, their exact sums, and their files. */
#include "lesson.h"

#include <sys/stat.h>
#include <unistd.h>

// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument
#define FOR_EACH_NARROW(precision)                                                                 \
    for (int precision = RNN_BF16; (precision) <= RNN_INT16; (precision)++)
// NOLINTEND(bugprone-macro-parentheses)

static rnn_status plan_with(const rnn_model *model, int isa, int precision, int key,
                            rnn_plan **plan) {
    rnn_options *options = NULL;
    OK(rnn_options_create(&options));
    OK(rnn_options_set(options, RNN_OPTION_MAX_ISA, isa));
    OK(rnn_options_set(options, RNN_OPTION_PRECISION, precision));
    if (key) OK(rnn_options_set(options, key, 1));
    const rnn_status status = rnn_plan_create(test_engine(), model, options, plan);
    rnn_options_destroy(options);
    return status;
}

static float *output_in(int precision, int isa, const Network *network, int steps, int batch,
                        const float *input) {
    rnn_model *model = build_model(network);
    rnn_plan *plan = NULL;
    OK(plan_with(model, isa, precision, RNN_OPTION_FORCE_PRECISION, &plan));
    assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_PRECISION), precision);
    for (int index = 0; index < network->layer_count; index++)
        assert_int_equal(QUERY(rnn_plan_query_layer, plan, index, RNN_LAYER_PRECISION),
                         WEIGHTS(&network->layers[index].sides[0], RNN_INPUT_WEIGHTS) ? precision
                                                                                      : RNN_F32);
    rnn_session *session = session_on(plan);
    float *attention = calloc((size_t)steps * batch, sizeof *attention);
    for (int at = 0; at < steps * batch; at++) attention[at] = (float)(at % 5) / 8;
    float *output = run_network(network, session, steps, batch, input, attention, 0);
    free(attention);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    return output;
}

/* `allowance` is taken from the promised decibels. Frees the network. */
static void check_accuracy(Network *network, int steps, int batch, double allowance) {
    static const double promised[] = {47, 67, 38, 70};
    float *input = random_input(network, (int64_t)steps * batch);
    float *exact = output_in(RNN_F32, RNN_ISA_BEST, network, steps, batch, input);
    FOR_EACH_NARROW(precision) FOR_EACH_ISA_FOR(precision, isa) {
        float *got = output_in(precision, isa, network, steps, batch, input);
        const double ratio = decibels(got, exact, (int64_t)steps * batch * network_width(network));
        /* Past 110 dB it has not been rounded at all. */
        if (!(ratio >= promised[precision - RNN_BF16] - allowance) ||
            (allowance == 0 && ratio > 110))
            fail_msg("%s on %s keeps %.1f dB", rnn_constant_name(precision), rnn_constant_name(isa),
                     ratio);
        free(got);
    }
    free(exact);
    free(input);
    free_network(network);
}

TEST(two_lstm_layers_keep_the_promised_decibels) {
    seed_random(1);
    for (int units = 30; units <= 270; units *= 3) {
        Network network = {.inputs = units};
        add_recurrent(&network, RNN_CELL_LSTM, units, 0, RNN_FORWARD);
        add_recurrent(&network, RNN_CELL_LSTM, units, 0, RNN_FORWARD);
        check_accuracy(&network, 8, 2, 0);
    }
}

/* These are up to eight layers deep, and some only a unit or two wide. */
TEST(every_cell_direction_and_option_comes_near_that) {
    FOR_EACH_SEED(seed, 60) {
        seed_random(seed);
        Network network = random_network(false);
        const int steps = 4 + random_below(4);
        check_accuracy(&network, steps, 1 + random_below(14), 10);
    }
}

static void round_matrices(Network *network, int precision) {
    const int bits = precision == RNN_BF16 ? 8 : 11;
    for (Layer *layer = network->layers; layer < network->layers + network->layer_count; layer++) {
        for (int at = 0; at < 2 * ROLE_COUNT; at++) {
            const int role = RNN_INPUT_WEIGHTS + at / 2;
            float *weights = WEIGHTS(&layer->sides[at % 2], role);
            if (!weights || !is_matrix(role) || role == RNN_EMBEDDING_WEIGHTS) continue;
            for (int64_t index = 0; index < weight_count(layer, role); index++) {
                int exponent = 0;
                frexpf(weights[index], &exponent);
                if (precision == RNN_F16 && exponent < -13) exponent = -13;
                weights[index] =
                    ldexpf(rintf(ldexpf(weights[index], bits - exponent)), exponent - bits);
            }
        }
    }
}

TEST(training_is_that_of_the_rounded_weights_and_keeps_its_own_in_f32) {
    FOR_EACH_SEED(seed, 24) {
        seed_random(seed);
        const int precision = seed % 2 ? RNN_F16 : RNN_BF16;
        Network network = random_network(false);
        rnn_model *model = build_model_in(precision, &network);
        float first_weight = WEIGHTS(&network.layers[0].sides[0], RNN_INPUT_WEIGHTS)
                                 ? WEIGHTS(&network.layers[0].sides[0], RNN_INPUT_WEIGHTS)[0]
                                 : NAN;
        round_matrices(&network, precision);
        rnn_model *rounded = build_model(&network);
        Lesson lesson = create_lesson(&network, 4, 1 + seed % 9, seed % 8);
        FOR_EACH_ISA(isa) {
            rnn_plan *plans[] = {create_plan_for(seed % 3 ? TRAINING : RECOMPUTING, model, isa, 1),
                                 create_plan_for(TRAINING, rounded, isa, 1)};
            rnn_session *sessions[] = {session_on(plans[0]), session_on(plans[1])};
            float *gradients[] = {run_lesson(&lesson, sessions[0]),
                                  run_lesson(&lesson, sessions[1])};
            assert_gradients_close(&lesson, gradients[0], gradients[1]);
            OK(rnn_plan_get_weights(plans[0], model));
            for (int at = 0; at < 2; at++)
                free(gradients[at]), rnn_session_destroy(sessions[at]), rnn_plan_destroy(plans[at]);
        }
        if (!isnan(first_weight)) {
            const int64_t count = weight_count(network.layers, RNN_INPUT_WEIGHTS);
            float *weights = random_floats(count, 0);
            OK(rnn_model_get_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, weights, count));
            assert_true(weights[0] == first_weight);
            free(weights);
        }
        free_lesson(&lesson);
        rnn_model_destroy(rounded);
        rnn_model_destroy(model);
        free_network(&network);
    }
}

TEST(steps_smaller_than_a_rounding_add_up) {
    Network network = {.inputs = 1};
    Layer *layer = add_dense(&network, 1, RNN_IDENTITY);
    remove_weights(layer, RNN_INPUT_BIAS);
    WEIGHTS(layer->sides, RNN_INPUT_WEIGHTS)[0] = 1;
    rnn_model *model = build_model_in(RNN_BF16, &network);
    rnn_plan *plan = create_plan_for(TRAINING, model, RNN_ISA_BEST, 1);
    rnn_session *session = session_on(plan);
    rnn_optimizer *optimizer = NULL;
    OK(rnn_optimizer_create(plan, RNN_SGD, &optimizer));
    OK(rnn_session_set_flat_gradient(session, (float[]){-1}, 1));
    for (int step = 1; step <= 4; step++) {
        float output = 0;
        OK(rnn_optimizer_step(optimizer, session));
        OK(rnn_execute(session, 1, 1, (float[]){1}, 1, &output, 1, 0));
        assert_true(output == (step < 4 ? 1 : 1 + 0x1p-7F));
    }
    rnn_optimizer_destroy(optimizer);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    free_network(&network);
}

/* Whole numbers to 127, of which each row has one, are exact in all but int16, whose scale differs.
 */
static void fill_with_codes(float *values, int64_t rows, int64_t width, bool extreme) {
    for (int64_t at = 0; at < rows * width; at++)
        values[at] = (float)(extreme ? (at / width % 2 ? -127 : 127) : random_below(255) - 127);
    for (int64_t row = 0; row < rows && !extreme; row++)
        values[row * width + random_below((int)width)] = -127;
}

static void check_sums(int depth, int units, int rows, bool extreme) {
    Network network = {.inputs = depth};
    Layer *layer = add_dense(&network, units, RNN_IDENTITY);
    remove_weights(layer, RNN_INPUT_BIAS);
    float *weights = WEIGHTS(layer->sides, RNN_INPUT_WEIGHTS);
    float *input = random_input(&network, rows);
    fill_with_codes(weights, units, depth, extreme);
    fill_with_codes(input, rows, depth, extreme);
    FOR_EACH_NARROW(precision) FOR_EACH_ISA_FOR(precision, isa) {
        const bool sums_in_f32 = precision != RNN_INT8 || depth > 32768;
        if (precision < RNN_INT8 && depth > 1000) continue;
        float *got = output_in(precision, isa, &network, 1, rows, input);
        for (int64_t at = 0; at < (int64_t)rows * units; at++) {
            double sum = 0;
            for (int k = 0; k < depth; k++)
                sum += weights[at % units * depth + k] * input[at / units * depth + k];
            const double allowed = precision == RNN_INT16
                                       ? 4e-4 * 127 * 127 * (extreme ? depth : sqrt(depth))
                                   : sums_in_f32 && depth > 1000 ? 2e-7 * fabs(sum)
                                                                 : 0;
            if (!(fabsf(got[at] - (float)sum) <= allowed))
                fail_msg("%s on %s, depth %d: %.9g; expected %.9g", rnn_constant_name(precision),
                         rnn_constant_name(isa), depth, got[at], sum);
        }
        free(got);
    }
    free(input);
    free_network(&network);
}

TEST(sums_are_exact_at_every_size_of_tile_and_block) {
    seed_random(2);
    for (int depth = 1; depth <= 40; depth++)
        check_sums(depth, 1 + depth * 7 % 70, 1 + depth % 13, false);
    const int depths[] = {63, 64, 65, 255, 256, 257, 511, 512, 513, 770};
    for (int at = 0; at < COUNT(depths); at++)
        check_sums(depths[at], 17 + 13 * at, 1 + at % 7, false);
    const int rows[] = {16, 17, 32, 33, 49, 81};
    for (int at = 0; at < COUNT(rows); at++) check_sums(65 + 11 * at, 5 + 21 * at, rows[at], false);
}

TEST(the_largest_codes_overflow_nothing) {
    check_sums(1000, 3, 2, true);
    check_sums(32768, 2, 5, true);
    check_sums(140000, 2, 2, true);
}

TEST(a_row_depends_on_no_other_and_on_no_chunking) {
    enum { STEPS = 6, BATCH = 7, INPUTS = 300, UNITS = 24 };
    seed_random(3);
    Network network = {.inputs = INPUTS};
    add_recurrent(&network, RNN_CELL_GRU, UNITS, 0, RNN_FORWARD);
    add_recurrent(&network, RNN_CELL_LSTM, 40, UNITS, RNN_FORWARD);
    float *input = random_input(&network, (int64_t)STEPS * BATCH);
    for (int at = STEPS * INPUTS; at < BATCH * STEPS * INPUTS; at++) input[at] *= 1000;
    input[(2 * STEPS + 3) * INPUTS + 290] = NAN;
    input[3L * STEPS * INPUTS] = INFINITY;
    memset(input + 4L * STEPS * INPUTS, 0, sizeof *input * STEPS * INPUTS);
    FOR_EACH_NARROW(precision) FOR_EACH_ISA_FOR(precision, isa) {
        rnn_model *model = build_model_in(precision, &network);
        rnn_session *session = create_session(model, isa, 1);
        float *together =
            run_network(&network, session, STEPS, BATCH, input, NULL, RNN_BATCH_FIRST);
        for (int at = 0; at < BATCH * STEPS * UNITS; at++)
            assert_int_equal(!!isnan(together[at]),
                             at / UNITS / STEPS == 2 && at / UNITS % STEPS >= 3);
        for (int64_t step = 0; step < STEPS; step++) {
            float *alone = run_network(&network, session, 1, 1, input + step * INPUTS, NULL,
                                       step ? RNN_CONTINUE : 0);
            assert_memory_equal(alone, together + step * UNITS, UNITS * sizeof *alone);
            free(alone);
        }
        free(together);
        rnn_session_destroy(session);
        rnn_model_destroy(model);
    }
    free(input);
    free_network(&network);
}

static bool gains_in_static_kernels(int precision) {
    const char *engine = rnn_engine_describe(test_engine());
    if (strstr(engine, "neon") != NULL)
        return precision == RNN_INT8 && strstr(engine, "dot products") != NULL;
    return precision == RNN_INT8 || precision == RNN_INT16;
}

TEST(a_small_layer_stays_f32_and_the_plan_says_so) {
    if (on_opencl()) skip();
    Network network = {.inputs = 512};
    add_recurrent(&network, RNN_CELL_LSTM, 512, 0, RNN_FORWARD);
    add_dense(&network, 2, RNN_IDENTITY);
    rnn_model *model = build_model(&network);
    const int64_t f32_bytes = QUERY(rnn_model_query, model, RNN_MODEL_WEIGHT_BYTES);
    FOR_EACH_NARROW(precision) FOR_EACH_ISA_FOR(precision, isa) {
        rnn_plan *plan = NULL;
        OK(plan_with(model, isa, precision, 0, &plan));
        const bool gains = isa != RNN_ISA_PORTABLE || gains_in_static_kernels(precision);
        assert_int_equal(QUERY(rnn_plan_query_layer, plan, 0, RNN_LAYER_PRECISION),
                         gains ? precision : RNN_F32);
        assert_int_equal(QUERY(rnn_plan_query_layer, plan, 1, RNN_LAYER_PRECISION), RNN_F32);
        assert_contains(rnn_plan_describe(plan), "KiB of f32 weights");
        assert_true(!gains || QUERY(rnn_plan_query, plan, RNN_PLAN_BYTES) <
                                  f32_bytes / (precision == RNN_INT8 ? 4 : 2) + 250000);
        rnn_plan_destroy(plan);
    }
    rnn_model_destroy(model);
    free_network(&network);
}

static float *output_of(const rnn_model *model, const Network *network, const float *input) {
    rnn_plan *plan = NULL;
    OK(rnn_plan_create(test_engine(), model, NULL, &plan));
    const int64_t precision = QUERY(rnn_model_query, model, RNN_MODEL_PRECISION);
    assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_PRECISION), precision);
    rnn_session *session = session_on(plan);
    float *output = run_network(network, session, 3, 2, input, (float[6]){0.5F}, 0);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    return output;
}

TEST(a_narrow_file_is_that_small_and_gives_the_same_bits) {
    char path[] = TEMPORARY_FOLDER "rnn-narrow-XXXXXX";
    close(mkstemp(path));
    FOR_EACH_SEED(seed, 30) {
        seed_random(seed);
        const int precision = RNN_BF16 + seed / sweep_stride() % 5;
        Network network = random_network(false);
        if (seed < 10 && network.layer_count < MAX_LAYERS)
            add_recurrent(&network, RNN_CELL_LSTM, 260, 0, RNN_FORWARD);
        rnn_model *model = build_model_in(precision, &network);
        float *input = random_input(&network, 6);
        float *wanted = output_of(model, &network, input);
        for (int generation = 0; generation < 2; generation++) {
            struct stat file;
            OK(rnn_model_save(model, path));
            stat(path, &file);
            const int64_t bytes = QUERY(rnn_model_query, model, RNN_MODEL_WEIGHT_BYTES);
            assert_in_range(file.st_size, bytes, bytes + 12000);
            const int width = precision == RNN_INT8 || precision == RNN_STATIC_INT8 ? 1 : 2;
            if (seed < 10)
                assert_true(bytes <
                            1.1 * width * QUERY(rnn_model_query, model, RNN_MODEL_PARAMETER_COUNT));
            rnn_model_destroy(model);
            OK(rnn_model_load(path, NULL, &model));
            assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_PRECISION), precision);
            float *got = output_of(model, &network, input);
            assert_memory_equal(got, wanted, sizeof *got * 6 * network_width(&network));
            free(got);
        }
        free(wanted);
        free(input);
        rnn_model_destroy(model);
        free_network(&network);
    }
    unlink(path);
}

TEST(what_a_precision_cannot_do_is_refused) {
    Network network = {.inputs = 2};
    float *weights = WEIGHTS(add_dense(&network, 1, RNN_IDENTITY)->sides, RNN_INPUT_WEIGHTS);
    weights[1] = -70000;
    rnn_model *model = build_model(&network);
    rnn_plan *plan = NULL;
    REFUSED(plan_with(model, RNN_ISA_BEST, RNN_F16, 0, &plan), RNN_NOT_FINITE, "input_weights",
            "70000", "65504");
    REFUSED(plan_with(model, RNN_ISA_BEST, RNN_INT16, RNN_OPTION_TRAINING, &plan), RNN_UNSUPPORTED,
            "int16", "bf16");
    REFUSED(plan_with(model, RNN_ISA_BEST, RNN_STATIC_INT8, 0, &plan), RNN_INVALID_STATE,
            "rnn_model_calibrate");
    REFUSED(rnn_model_set_precision(model, RNN_STATIC_INT8), RNN_INVALID_STATE,
            "rnn_model_calibrate");
    OK(rnn_model_set_weights(model, 0, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, (float[]){1, NAN}, 2));
    OK(rnn_model_set_precision(model, RNN_INT8));
    REFUSED(rnn_model_save(model, TEMPORARY_FOLDER "rnn-never-written"), RNN_NOT_FINITE, "nan",
            "int8");
    rnn_model_destroy(model);
    free_network(&network);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(two_lstm_layers_keep_the_promised_decibels),
        cmocka_unit_test(every_cell_direction_and_option_comes_near_that),
        cmocka_unit_test(training_is_that_of_the_rounded_weights_and_keeps_its_own_in_f32),
        cmocka_unit_test(steps_smaller_than_a_rounding_add_up),
        cmocka_unit_test(sums_are_exact_at_every_size_of_tile_and_block),
        cmocka_unit_test(the_largest_codes_overflow_nothing),
        cmocka_unit_test(a_row_depends_on_no_other_and_on_no_chunking),
        cmocka_unit_test(a_small_layer_stays_f32_and_the_plan_says_so),
        cmocka_unit_test(a_narrow_file_is_that_small_and_gives_the_same_bits),
        cmocka_unit_test(what_a_precision_cannot_do_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
