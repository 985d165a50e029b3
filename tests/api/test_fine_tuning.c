/* Trains GTCRN, a published denoiser with convolutions, batch normalizations and GRUs, from the
 * folder named by RNN_TEST_ZOO. Its lesson is to pass a frame through unchanged. */
#include "graph.h"

enum { BINS = 257, FRAME = 2 * BINS, SKIPPED = 77 };

static rnn_model *model;
static rnn_plan *plan;
static rnn_session *session;
static float *noisy, *caches;
static float enhanced[FRAME], seed[FRAME];

static void bind_inputs(rnn_session *to) {
    bind_input(to, "mix", RNN_TYPE_F32, noisy, SHAPE(1, BINS, 1, 2));
    bind_input(to, "conv_cache", RNN_TYPE_F32, caches, SHAPE(2, 1, 16, 16, 33));
    bind_input(to, "tra_cache", RNN_TYPE_F32, caches, SHAPE(2, 3, 1, 1, 16));
    bind_input(to, "inter_cache", RNN_TYPE_F32, caches, SHAPE(2, 1, 33, 16));
}

static int start(void **unused __attribute__((unused))) {
    char path[4096];
    snprintf(path, sizeof path, "%s/gtcrn/gtcrn_simple.onnx", getenv("RNN_TEST_ZOO"));
    OK(rnn_model_load(path, NULL, &model));
    plan = create_plan_for(TRAINING, model, RNN_ISA_BEST, 1);
    session = session_on(plan);
    seed_random(1);
    noisy = random_floats(FRAME, 1);
    caches = random_floats(count_of(SHAPE(2, 1, 16, 16, 33)), 0.3F);
    bind_inputs(session);
    bind_output(session, "enh", RNN_TYPE_F32, enhanced, SHAPE(1, BINS, 1, 2));
    rnn_tensor *gradient = wrap_shaped(RNN_TYPE_F32, seed, SHAPE(1, BINS, 1, 2));
    OK(rnn_session_bind_gradient(session, RNN_OUTPUT_PORT, "enh", gradient));
    rnn_tensor_destroy(gradient);
    return 0;
}

static int finish(void **unused __attribute__((unused))) {
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    free(noisy);
    free(caches);
    return 0;
}

static double find_loss(void) {
    double loss = 0;
    OK(rnn_session_run(session, 0));
    OK(rnn_mean_squared_error(session, enhanced, FRAME, noisy, FRAME, seed, FRAME, &loss));
    return loss;
}

/* With those weights moved by `scale` times the direction. */
static double loss_after_move(const char *name, Shape shape, const float *direction, double scale) {
    const int64_t count = count_of(shape);
    float *values = non_null(calloc(2 * count, sizeof *values));
    rnn_tensor *kept = wrap_shaped(RNN_TYPE_F32, values, shape);
    rnn_tensor *moved = wrap_shaped(RNN_TYPE_F32, values + count, shape);
    OK(rnn_model_get_named_weights(model, name, kept));
    for (int64_t at = 0; at < count; at++)
        values[count + at] = values[at] + (float)(scale * direction[at]);
    OK(rnn_model_set_named_weights(model, name, moved));
    OK(rnn_plan_set_weights(plan, model));
    const double loss = find_loss();
    OK(rnn_model_set_named_weights(model, name, kept));
    OK(rnn_plan_set_weights(plan, model));
    rnn_tensor_destroy(kept);
    rnn_tensor_destroy(moved);
    free(values);
    return loss;
}

/* The weights are moved both ways along their own gradient, whose length the slope must be. A long
 * move passes kinks, and a short one drowns in the rounding of the loss. Returns whether the move
 * that agreed stood well above that. */
static bool check_slope(const char *name, Shape shape, const float *gradient, double length) {
    const double rounding = 3e-7 * find_loss();
    const double steps[] = {3e-3, 1e-3, 3e-4, 1e-4, 3e-5};
    for (int at = 0; at < COUNT(steps); at++) {
        const double scale = length == 0 ? 0 : steps[at] / length;
        const double foretold = 2 * steps[at] * length;
        const double rise = loss_after_move(name, shape, gradient, scale) -
                            loss_after_move(name, shape, gradient, -scale);
        if (fabs(rise - foretold) <= 0.01 * foretold + rounding) return foretold > 30 * rounding;
    }
    fail_msg("no slope along %s is its gradient's length, %g", name, length);
    return false;
}

TEST(its_first_gradients_equal_finite_differences) {
    const int64_t total = QUERY(rnn_plan_query, plan, RNN_PLAN_PARAMETER_COUNT);
    float *flat = non_null(calloc(total, sizeof *flat));
    find_loss();
    OK(rnn_session_run_backward(session, NULL, 0));
    OK(rnn_session_get_flat_gradient(session, flat, total));
    const int64_t arrays = QUERY(rnn_model_get_port_count, model, RNN_WEIGHT_PORT);
    int checked = 0;
    const float *gradient = flat;
    for (int64_t index = 0; index < arrays; index++) {
        const char *name = NULL;
        Shape shape = {
            .rank = QUERY(rnn_model_query_port, model, RNN_WEIGHT_PORT, index, RNN_PORT_RANK)};
        OK(rnn_model_get_port_name(model, RNN_WEIGHT_PORT, index, &name));
        OK(rnn_model_get_port_shape(model, RNN_WEIGHT_PORT, index, shape.sizes, shape.rank));
        double length = 0;
        for (int64_t at = 0; at < count_of(shape); at++) length = hypot(length, gradient[at]);
        if (QUERY(rnn_model_query_port, model, RNN_WEIGHT_PORT, index, RNN_PORT_IS_FROZEN))
            assert_true(length == 0);
        else
            checked += check_slope(name, shape, gradient, length);
        gradient += count_of(shape);
    }
    assert_int_equal(gradient - flat, total);
    assert_in_range(checked, 140, arrays);
    free(flat);
}

TEST(its_loss_falls_and_the_trained_model_has_that_loss) {
    rnn_optimizer *optimizer = NULL;
    OK(rnn_optimizer_create(plan, RNN_ADAMW, &optimizer));
    const double first = find_loss();
    double last = first;
    for (int step = 0; step < 30; step++) {
        OK(rnn_session_run_backward(session, NULL, 0));
        OK(rnn_optimizer_step(optimizer, session));
        last = find_loss();
    }
    assert_true(last < first / 4);

    OK(rnn_plan_get_weights(plan, model));
    rnn_session *inference = create_session(model, RNN_ISA_BEST, 1);
    bind_inputs(inference);
    OK(rnn_session_run(inference, 0));
    const float *got = copy_of_output(inference, "enh", RNN_TYPE_F32, SHAPE(1, BINS, 1, 2));
    assert_true(decibels(got, enhanced, FRAME) > 80);
    rnn_session_destroy(inference);
    rnn_optimizer_destroy(optimizer);
}

int main(void) {
    if (!getenv("RNN_TEST_ZOO")) {
        puts("Skipped: RNN_TEST_ZOO names no folder of models.");
        return SKIPPED;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(its_first_gradients_equal_finite_differences),
        cmocka_unit_test(its_loss_falls_and_the_trained_model_has_that_loss),
    };
    return cmocka_run_group_tests(tests, start, finish);
}
