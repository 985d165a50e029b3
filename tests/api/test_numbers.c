/* Accuracy, saturation, NaN and the floating-point mode. */
#include "graph.h"
#include "trial.h"

#include <fenv.h>
#include <float.h>

static float *activate(int kind, int isa, const float *values, int count) {
    Network network = {.inputs = 1};
    add_activation(&network, kind);
    Trial trial = start_trial(&network, isa, 1);
    float *results = run_network(&network, trial.session, count, 1, values, NULL, 0);
    end_trial(&trial);
    return results;
}

static float *every_nth_float(uint32_t stride, uint32_t count) {
    float *values = calloc(count, sizeof *values);
    for (uint32_t at = 0, bits = 0; at < count; at++, bits += stride)
        memcpy(&values[at], &bits, sizeof bits);
    return values;
}

/* Every 4099th float: all exponents, both signs, infinities and NaNs. */
TEST(activations_are_within_a_millionth_everywhere) {
    enum { STRIDE = 4099, SAMPLES = UINT32_MAX / STRIDE };
    float *values = every_nth_float(STRIDE, SAMPLES);
    const float special[] = {89,      -89,      1e30F, -1e30F, INFINITY, -INFINITY,
                             FLT_MAX, -FLT_MAX, 1,     88,     -88};
    memcpy(values + 1, special, sizeof special);
    for (int kind = RNN_IDENTITY; kind <= RNN_SOFTPLUS; kind++) {
        if (kind == RNN_SOFTMAX || kind == RNN_LOG_SOFTMAX) continue;
        FOR_EACH_ISA(isa) {
            float *got = activate(kind, isa, values, SAMPLES);
            for (int at = 0; at < SAMPLES; at++) {
                const double wanted = reference_activation((Activation){.kind = kind}, values[at]);
                if (isnan(wanted) ? isnan(got[at])
                                  : got[at] == wanted ||
                                        fabs(got[at] - wanted) <= 1e-6 * fmax(1, fabs(wanted)))
                    continue;
                fail_msg("%s(%g) is %.9g; expected %.9g", rnn_constant_name(kind), values[at],
                         got[at], wanted);
            }
            free(got);
        }
    }
    free(values);
}

static rnn_status plan_fast(const rnn_model *model, int isa, bool trains, rnn_plan **plan) {
    rnn_options *options = NULL;
    OK(rnn_options_create(&options));
    OK(rnn_options_set(options, RNN_OPTION_FAST_ACTIVATIONS, 1));
    OK(rnn_options_set(options, RNN_OPTION_MAX_ISA, isa));
    OK(rnn_options_set(options, RNN_OPTION_TRAINING, trains));
    const rnn_status status = rnn_plan_create(test_engine(), model, options, plan);
    rnn_options_destroy(options);
    return status;
}

static rnn_session *fast_session(const rnn_model *model, int isa) {
    rnn_plan *plan = NULL;
    OK(plan_fast(model, isa, false, &plan));
    rnn_session *session = session_on(plan);
    rnn_plan_destroy(plan);
    return session;
}

/* Every 1021st float, since the ends of the fit lie within a few roundings of the range. */
TEST(fast_activations_are_within_their_bound_and_their_range) {
    enum { STRIDE = 1021, SAMPLES = UINT32_MAX / STRIDE };
    float *values = every_nth_float(STRIDE, SAMPLES);
    memcpy(values + 1, (float[]){INFINITY, -INFINITY}, sizeof(float[2]));
    for (int kind = RNN_TANH; kind <= RNN_SIGMOID; kind++) {
        rnn_model *model = create_graph();
        add_input(model, "x", RNN_TYPE_F32, ANY_SHAPE);
        OK(rnn_model_add_node(model, kind == RNN_TANH ? "Tanh" : "Sigmoid", "x", "y", ""));
        add_output(model, "y", RNN_TYPE_F32, ANY_SHAPE);
        FOR_EACH_ISA(isa) {
            rnn_session *session = fast_session(model, isa);
            bind_input(session, "x", RNN_TYPE_F32, values, SHAPE(SAMPLES));
            OK(rnn_session_run(session, 0));
            const float *got = copy_of_output(session, "y", RNN_TYPE_F32, SHAPE(SAMPLES));
            double worst = 0;
            for (int at = 0; at < SAMPLES; at++) {
                const double wanted = reference_activation((Activation){.kind = kind}, values[at]);
                if (isnan(wanted) ? !isnan(got[at])
                                  : !(got[at] <= 1 && got[at] >= (kind == RNN_TANH ? -1 : 0)))
                    fail_msg("%s(%g) is %.9g", rnn_constant_name(kind), values[at], got[at]);
                worst = fmax(worst, fabs(got[at] - wanted));
            }
            assert_true(worst > 1e-6 && worst < 1e-4);
            rnn_session_destroy(session);
        }
        rnn_model_destroy(model);
    }
    free(values);
}

TEST(every_cell_takes_fast_activations_but_does_not_train_with_them) {
    enum { STEPS = 40, ROWS = 3, UNITS = 21, COUNT = STEPS * ROWS * UNITS };
    for (int cell = 0; cell < cell_count(); cell += sweep_stride()) {
        Network network = {.inputs = 7};
        add_recurrent(&network, nth_cell(cell), UNITS, 0, RNN_FORWARD);
        rnn_model *model = build_model(&network);
        float *input = random_input(&network, (int64_t)STEPS * ROWS);
        float *attention = random_floats((int64_t)STEPS * ROWS, 0.5F);
        rnn_session *sessions[] = {create_session(model, RNN_ISA_BEST, 1),
                                   fast_session(model, RNN_ISA_BEST)};
        float *outputs[2];
        for (int at = 0; at < 2; at++) {
            outputs[at] = run_network(&network, sessions[at], STEPS, ROWS, input, attention, 0);
            rnn_session_destroy(sessions[at]);
        }
        const double kept = decibels(outputs[1], outputs[0], COUNT);
        assert_true(kept > 65 && kept < 110);
        rnn_plan *plan = NULL;
        REFUSED(plan_fast(model, RNN_ISA_BEST, true, &plan), RNN_UNSUPPORTED, "for inference");
        free(outputs[0]), free(outputs[1]), free(attention), free(input);
        rnn_model_destroy(model);
        free_network(&network);
    }
}

TEST(sigmoid_and_tanh_saturate_exactly_and_keep_small_values) {
    const float values[] = {20, 89, 1e30F, INFINITY, -89, -1e30F, -INFINITY, 1e-20F, -30};
    FOR_EACH_ISA(isa) {
        float *sigmoid = activate(RNN_SIGMOID, isa, values, COUNT(values));
        float *tanh = activate(RNN_TANH, isa, values, COUNT(values));
        for (int at = 0; at < 7; at++) {
            assert_true(sigmoid[at] == (values[at] > 0 ? 1 : 0));
            assert_true(tanh[at] == (values[at] > 0 ? 1 : -1));
        }
        assert_true(fabs(tanh[7] / 1e-20 - 1) < 1e-6);
        assert_true(fabs(sigmoid[8] / exp(-30) - 1) < 1e-5);
        free(tanh);
        free(sigmoid);
    }
}

TEST(softmax_takes_large_scores_and_masks) {
    const float scores[] = {1000, 999, -INFINITY};
    for (int kind = RNN_SOFTMAX; kind <= RNN_LOG_SOFTMAX; kind++) {
        Network network = {.inputs = 3};
        add_activation(&network, kind);
        Trial trial = start_trial(&network, RNN_ISA_BEST, 1);
        float *got = run_network(&network, trial.session, 1, 1, scores, NULL, 0);
        const double first = 1 / (1 + exp(-1));
        assert_close("softmax", got,
                     kind == RNN_SOFTMAX ? (double[]){first, 1 - first}
                                         : (double[]){log(first), log(1 - first)},
                     2);
        assert_true(got[2] == (kind == RNN_SOFTMAX ? 0 : -INFINITY));
        free(got);
        end_trial(&trial);
    }
}

TEST(huge_pre_activations_saturate_every_cell) {
    const float inputs[] = {89, -89, 1e30F, -1e30F, INFINITY, -INFINITY, 0.5F};
    const float attention[COUNT(inputs)] = {0};
    double wide_inputs[COUNT(inputs)];
    for (int at = 0; at < COUNT(inputs); at++) wide_inputs[at] = inputs[at];
    seed_random(1);
    for (int cell = 0; cell < cell_count(); cell++) {
        /* The padding of 5 units computes 0 x infinity, and that NaN must go nowhere. */
        Network network = {.inputs = 1};
        add_recurrent(&network, nth_cell(cell), 5, 0, RNN_BIDIRECTIONAL_CONCAT);
        add_dense(&network, 3, RNN_IDENTITY);
        FOR_EACH_ISA(isa) {
            Trial trial = start_trial(&network, isa, 1);
            reset_reference(&trial, 1);
            float *got =
                run_network(&network, trial.session, COUNT(inputs), 1, inputs, attention, 0);
            double *wanted = reference_run(&network, trial.rows, COUNT(inputs), wide_inputs,
                                           (double[COUNT(inputs)]){0}, 0);
            assert_close("output", got, wanted, 3L * COUNT(inputs));
            free(wanted);
            free(got);
            end_trial(&trial);
        }
        free_network(&network);
    }
}

TEST(a_large_cell_state_is_held_without_drift) {
    seed_random(2);
    Network network = {.inputs = 2};
    Layer *layer = add_recurrent(&network, RNN_CELL_LSTM, 1, 0, RNN_FORWARD);
    add_weights(layer, RNN_INITIAL_CELL);
    WEIGHTS(layer->sides, RNN_INITIAL_CELL)[0] = 906;
    WEIGHTS(layer->sides, RNN_INPUT_BIAS)[0] = -40; /* nothing comes in */
    WEIGHTS(layer->sides, RNN_INPUT_BIAS)[1] = 40;  /* and nothing is forgotten */
    FOR_EACH_ISA(isa) {
        Trial trial = start_trial(&network, isa, 1);
        check_call(&trial, 2000, 1, 0, NULL);
        float cell = 0;
        OK(rnn_session_get_state(trial.session, 0, RNN_CELL, &cell, 1));
        assert_true(cell == 906);
        end_trial(&trial);
    }
    free_network(&network);
}

static void check_nan_stays_in_its_row(const Network *network, int isa) {
    enum { STEPS = 4, ROWS = 7, BAD_STEP = 1, BAD_ROW = 3 };
    const int width = network_width(network);
    Trial trial = start_trial(network, isa, 1);
    float *input = random_input(network, (int64_t)STEPS * ROWS);
    float *attention = random_floats((int64_t)STEPS * ROWS, 0.5F);
    float *clean = run_network(network, trial.session, STEPS, ROWS, input, attention, 0);
    input[(BAD_STEP * ROWS + BAD_ROW) * (int64_t)network->inputs] = NAN;
    float *got = run_network(network, trial.session, STEPS, ROWS, input, attention, 0);
    for (int at = 0; at < STEPS * ROWS * width; at++) {
        const bool spoilt = at / width % ROWS == BAD_ROW && at / width / ROWS >= BAD_STEP;
        assert_true(spoilt ? isnan(got[at]) : got[at] == clean[at]);
    }
    check_call(&trial, STEPS, ROWS, 0, NULL); /* nothing of it is left in the scratch */
    free(got);
    free(clean);
    free(attention);
    free(input);
    end_trial(&trial);
}

TEST(nan_passes_every_activation_and_stays_in_its_row) {
    seed_random(3);
    for (int kind = RNN_IDENTITY; kind <= RNN_SOFTPLUS; kind++) {
        for (int cell = 0; cell < cell_count(); cell++) {
            Network network = {.inputs = 3};
            Side *side = add_recurrent(&network, nth_cell(cell), 5, 0, RNN_FORWARD)->sides;
            side->clip = cell % 2 ? 0.75 : 0;
            for (int which = GATE;
                 which <= OUTPUT && kind != RNN_SOFTMAX && kind != RNN_LOG_SOFTMAX; which++)
                if (has_activation(nth_cell(cell), which)) side->activations[which].kind = kind;
            add_dense(&network, 4, kind);
            FOR_EACH_ISA(isa) check_nan_stays_in_its_row(&network, isa);
            free_network(&network);
        }
    }
}

/* Subnormals are what would make it slow, so none may appear, on any thread. */
TEST(a_state_decaying_in_silence_is_flushed_to_zero) {
    enum { UNITS = 256, STEPS = 200, ROWS = 8 };
    Network network = {.inputs = 1};
    Layer *layer = add_recurrent(&network, RNN_CELL_VANILLA, UNITS, 0, RNN_FORWARD);
    remove_weights(layer, RNN_INPUT_BIAS);
    remove_weights(layer, RNN_HIDDEN_BIAS);
    for (int at = 0; at < UNITS * UNITS; at++)
        WEIGHTS(layer->sides, RNN_HIDDEN_WEIGHTS)[at] = at % (UNITS + 1) ? 0 : 0.51F;
    static float input[STEPS * ROWS];
    for (int at = 0; at < STEPS * ROWS; at++) input[at] = at < ROWS ? 1 : 1e-40F;
    FOR_EACH_ISA(isa) {
        Trial trial = start_trial(&network, isa, 2);
        float *got = run_network(&network, trial.session, STEPS, ROWS, input, NULL, 0);
        assert_int_equal(QUERY(rnn_session_query, trial.session, RNN_SESSION_LAST_THREADS),
                         on_opencl() ? 0 : 1 + HAS_OPENMP);
        for (int at = 0; at < STEPS * ROWS * UNITS; at++)
            assert_int_not_equal(fpclassify(got[at]), FP_SUBNORMAL);
        assert_true(got[0] != 0 && got[STEPS * ROWS * UNITS - 1] == 0);
        free(got);
        end_trial(&trial);
    }
    free_network(&network);
}

TEST(the_callers_floating_point_mode_is_neither_used_nor_changed) {
    const float values[] = {0.3F, -2.7F, 1e30F, NAN};
    Network network = {.inputs = COUNT(values)};
    add_activation(&network, RNN_TANH);
    FOR_EACH_ISA(isa) {
        Trial trial = start_trial(&network, isa, 1);
        float *nearest = run_network(&network, trial.session, 1, 1, values, NULL, 0);
        fesetround(FE_UPWARD);
        feenableexcept(FE_INVALID | FE_OVERFLOW);
        float *upward = run_network(&network, trial.session, 1, 1, values, NULL, 0);
        volatile float tiny = FLT_MIN;
        volatile float one = 1;
        const volatile bool kept = tiny / 4 > 0 && one + tiny > 1;
        fesetenv(FE_DFL_ENV);
        assert_true(kept);
        assert_memory_equal(nearest, upward, sizeof values);
        free(upward);
        free(nearest);
        end_trial(&trial);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(activations_are_within_a_millionth_everywhere),
        cmocka_unit_test(fast_activations_are_within_their_bound_and_their_range),
        cmocka_unit_test(every_cell_takes_fast_activations_but_does_not_train_with_them),
        cmocka_unit_test(sigmoid_and_tanh_saturate_exactly_and_keep_small_values),
        cmocka_unit_test(softmax_takes_large_scores_and_masks),
        cmocka_unit_test(huge_pre_activations_saturate_every_cell),
        cmocka_unit_test(a_large_cell_state_is_held_without_drift),
        cmocka_unit_test(nan_passes_every_activation_and_stays_in_its_row),
        cmocka_unit_test(a_state_decaying_in_silence_is_flushed_to_zero),
        cmocka_unit_test(the_callers_floating_point_mode_is_neither_used_nor_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
