/* The losses, on numbers that can be worked out by hand. */
#include "support.h"

/* After a call of 2 steps and 2 rows, with lengths 2 and `second_length`, and 2 outputs. */
static rnn_session *after_call(int activation, int second_length, int flags, float *output) {
    rnn_model *model = NULL;
    OK(rnn_model_create(1, &model));
    OK(rnn_model_add_recurrent(model, RNN_CELL_GRU, 2, 0, RNN_FORWARD));
    OK(rnn_model_add_dense(model, 2, activation));
    OK(rnn_model_initialize_weights(model, 0));
    rnn_plan *plan = create_plan_for(TRAINING, model, RNN_ISA_BEST, 1);
    rnn_session *session = session_on(plan);
    double loss = 0;
    REFUSED(rnn_cross_entropy(session, NULL, 0, NULL, 0, NULL, 0, &loss), RNN_INVALID_STATE,
            "rnn_execute first");
    OK(rnn_session_set_lengths(session, (int32_t[]){2, second_length}, 2));
    OK(rnn_execute(session, 2, 2, (float[]){1, 2, 3, 4}, 4, output ? output : (float[8]){0},
                   flags & (RNN_LAST_STEP | RNN_FINAL_STATE) ? 4 : 8, flags | RNN_USE_LENGTHS));
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    return session;
}

static void assert_near(double got, double wanted) {
    assert_true(fabs(got - wanted) < 1e-6 * fmax(1, wanted));
}

TEST(mean_squared_error_skips_the_padding_in_either_layout) {
    const float output[] = {1, 2, NAN, NAN, 3, 4, NAN, NAN};
    const float target[] = {0, 0, NAN, NAN, 0, 6, NAN, NAN};
    float gradient[8];
    double loss = 0;
    rnn_session *session = after_call(RNN_IDENTITY, 0, 0, NULL);
    OK(rnn_mean_squared_error(session, output, 8, target, 8, gradient, 8, &loss));
    assert_near(loss, (1 + 4 + 9 + 4) / 4.0);
    assert_close("gradient", gradient, (double[]){0.5, 1, 0, 0, 1.5, -1, 0, 0}, 8);
    rnn_session_destroy(session);

    float in_place[] = {1, 2, 3, 4, 5, 6, NAN, NAN};
    session = after_call(RNN_IDENTITY, 1, RNN_BATCH_FIRST | RNN_NO_RECORD, NULL);
    OK(rnn_mean_squared_error(session, in_place, 8, (float[]){1, 2, 3, 1, 11, 6, 9, 9}, 8, in_place,
                              8, &loss));
    assert_near(loss, (9 + 36) / 6.0);
    assert_close("gradient", in_place, (double[]){0, 0, 0, 1, -2, 0, 0, 0}, 8);
    rnn_session_destroy(session);
}

TEST(an_empty_row_has_a_final_state_but_no_last_step) {
    for (int flags = RNN_LAST_STEP; flags <= RNN_FINAL_STATE; flags *= 2) {
        double loss = 0;
        rnn_session *session = after_call(RNN_IDENTITY, 0, flags, NULL);
        OK(rnn_mean_squared_error(session, (float[]){1, 1, 3, 3}, 4, (float[4]){0}, 4, NULL, 0,
                                  &loss));
        assert_near(loss, flags == RNN_LAST_STEP ? 1 : 5);
        rnn_session_destroy(session);
    }
}

TEST(cross_entropy_skips_padding_and_negative_labels_and_takes_any_scores) {
    float scores[] = {0, logf(3), 1000, -1000, NAN, NAN, NAN, NAN};
    double loss = 0;
    rnn_session *session = after_call(RNN_IDENTITY, 1, 0, NULL);
    OK(rnn_cross_entropy(session, scores, 8, (int32_t[]){0, 1, -100, 77}, 4, scores, 8, &loss));
    assert_near(loss, (log(4) + 2000) / 2);
    assert_close("gradient", scores, (double[]){-0.375, 0.375, 0.5, -0.5, 0, 0, 0, 0}, 8);
    OK(rnn_cross_entropy(session, scores, 8, (int32_t[]){-1, -1, -1, 0}, 4, scores, 8, &loss));
    assert_true(loss == 0);
    assert_close("gradient", scores, (double[8]){0}, 8);
    rnn_session_destroy(session);
}

TEST(cross_entropy_is_the_same_after_scores_a_softmax_or_its_logarithm) {
    const int heads[] = {RNN_IDENTITY, RNN_SOFTMAX, RNN_LOG_SOFTMAX};
    double first_loss = 0;
    double first_gradient[4];
    for (int head = 0; head < COUNT(heads); head++) {
        float output[8];
        float gradient[4];
        double loss = 0;
        rnn_session *session = after_call(heads[head], 1, 0, output);
        OK(rnn_cross_entropy(session, output, 8, (int32_t[]){0, 0, 1, 0}, 4, output, 8, &loss));
        OK(rnn_backward(session, output, 8, NULL, 0, 0));
        OK(rnn_session_get_gradient(session, 1, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, gradient, 4));
        if (head == 0) first_loss = loss;
        for (int at = 0; head == 0 && at < 4; at++) first_gradient[at] = gradient[at];
        assert_true(fabsf(gradient[0]) > 1e-3);
        assert_near(loss, first_loss);
        assert_close("gradient", gradient, first_gradient, 4);
        rnn_session_destroy(session);
    }
}

typedef struct {
    double loss;
    float gradient[3 * 5];
} Verdict;

/* The head's scores lie hundreds apart, so most labels have a probability that f32 cannot hold. */
static Verdict verdict_of(int head, bool is_own_layer, int isa, int steps, int flags) {
    enum { ROWS = 3, LABELS = 3, MOST_STEPS = 40 };
    static float input[MOST_STEPS * ROWS], output[MOST_STEPS * ROWS * LABELS];
    static int32_t labels[MOST_STEPS * ROWS];
    for (int at = 0; at < COUNT(input); at++)
        input[at] = sinf((float)at), labels[at] = at * at % 5 % 3;
    rnn_model *model = NULL;
    OK(rnn_model_create(1, &model));
    OK(rnn_model_add_recurrent(model, RNN_CELL_GRU, 5, 0, RNN_FORWARD));
    OK(rnn_model_add_dense(model, LABELS, is_own_layer ? RNN_IDENTITY : head));
    if (is_own_layer) OK(rnn_model_add_activation(model, head));
    OK(rnn_model_initialize_weights(model, 0));
    OK(rnn_model_set_weights(model, 1, 0, RNN_INPUT_BIAS, RNN_PYTORCH, (float[]){-300, 200, 112.7F},
                             LABELS));
    rnn_plan *plan = create_plan_for(TRAINING, model, isa, 2);
    rnn_session *session = session_on(plan);
    const int64_t count = flags & RNN_LAST_STEP ? ROWS : steps * ROWS;
    OK(rnn_session_set_lengths(session, (int32_t[]){steps / 2, steps, steps}, ROWS));
    OK(rnn_execute(session, steps, ROWS, input, (int64_t)steps * ROWS, output, count * LABELS,
                   flags));
    OK(rnn_session_reserve(session, 2L * MOST_STEPS, ROWS));
    Verdict verdict = {0};
    OK(rnn_cross_entropy(session, output, count * LABELS, labels, count, output, count * LABELS,
                         &verdict.loss));
    if (!(flags & RNN_NO_RECORD)) {
        OK(rnn_backward(session, output, count * LABELS, NULL, 0, 0));
        OK(rnn_session_get_gradient(session, 1, 0, RNN_INPUT_WEIGHTS, RNN_PYTORCH, verdict.gradient,
                                    COUNT(verdict.gradient)));
    }
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    return verdict;
}

TEST(a_softmax_that_is_sure_of_the_wrong_label_gives_the_loss_and_gradient_of_its_scores) {
    const int kinds[] = {0, RNN_BATCH_FIRST | RNN_USE_LENGTHS, RNN_LAST_STEP | RNN_BATCH_FIRST};
    FOR_EACH_ISA(isa) for (int round = 0; round < 4 * COUNT(kinds); round++) {
        const int flags = kinds[round / 4] | (round % 2 ? RNN_NO_RECORD : 0);
        const int steps = round / 2 % 2 ? 40 : 1;
        const Verdict wanted = verdict_of(RNN_IDENTITY, false, isa, steps, flags);
        const Verdict got = verdict_of(RNN_SOFTMAX, round % 3 == 0, isa, steps, flags);
        assert_true(wanted.loss > 40 || (flags & RNN_USE_LENGTHS));
        assert_near(got.loss, wanted.loss);
        double gradient[COUNT(wanted.gradient)];
        for (int at = 0; at < COUNT(gradient); at++) gradient[at] = wanted.gradient[at];
        assert_close("gradient", got.gradient, gradient, COUNT(gradient));
    }
}

TEST(an_underflow_that_the_last_call_did_not_give_is_refused) {
    const float output[8] = {1, 1e-37F, 1, 0};
    double loss = 0;
    rnn_session *session = after_call(RNN_SOFTMAX, 2, 0, NULL);
    OK(rnn_cross_entropy(session, output, 8, (int32_t[]){1, -1, -1, -1}, 4, NULL, 0, &loss));
    assert_near(loss, 37 * log(10));
    REFUSED(rnn_cross_entropy(session, output, 8, (int32_t[]){1, 1, -1, -1}, 4, NULL, 0, &loss),
            RNN_INVALID_ARGUMENT, "output[3]", "last call");
    rnn_session_destroy(session);
}

TEST(wrong_arrays_are_refused_before_anything_is_written) {
    float values[16] = {1};
    const int32_t labels[] = {0, 0, 2, 0};
    double loss = -1;
    rnn_session *session = after_call(RNN_IDENTITY, 2, 0, NULL);
    REFUSED(rnn_cross_entropy(session, values, 8, labels, 4, values, 8, &loss),
            RNN_INVALID_ARGUMENT, "labels[2] is 2", "0 to 1");
    REFUSED(rnn_cross_entropy(session, values, 8, labels, 3, NULL, 0, &loss), RNN_INVALID_ARGUMENT,
            "label_count");
    REFUSED(rnn_mean_squared_error(session, values, 4, values, 8, NULL, 0, &loss),
            RNN_INVALID_ARGUMENT, "output_count");
    REFUSED(rnn_mean_squared_error(session, values, 8, values + 8, 8, values + 1, 8, &loss),
            RNN_INVALID_ARGUMENT, "overlaps the output");
    REFUSED(rnn_mean_squared_error(session, values, 8, values + 8, 8, values + 8, 8, &loss),
            RNN_INVALID_ARGUMENT, "overlaps the target");
    REFUSED(rnn_mean_squared_error(session, values, 8, values, 8, NULL, 0, NULL),
            RNN_INVALID_ARGUMENT, "loss");
    assert_true(values[0] == 1 && loss == -1);
    rnn_session_destroy(session);
}

TEST(wrong_settings_are_named) {
    float output[8], target[8] = {0}, list[3] = {-1, 1, 1};
    double loss = -1;
    const int wrong = RNN_INVALID_ARGUMENT;
    rnn_session *session = after_call(RNN_SIGMOID, 2, 0, output);
#define LOSS(kind, ...) rnn_loss(session, kind, output, 8, target, 8, __VA_ARGS__, NULL, 0, &loss)
    REFUSED(LOSS(RNN_SGD, NULL, 0, NULL, 0), wrong, "kind is 2000", "huber");
    REFUSED(LOSS(RNN_LOSS_L1, list + 1, 1, NULL, 0), wrong, "l1 takes no parameter");
    REFUSED(LOSS(RNN_LOSS_HUBER, list, 1, NULL, 0), wrong, "parameters[0] is -1", "more than 0");
    REFUSED(LOSS(RNN_LOSS_QUANTILE, list, 2, NULL, 0), wrong, "0 to 1");
    REFUSED(LOSS(RNN_LOSS_QUANTILE, list, 3, NULL, 0), wrong, "parameter_count is 3", "1 or 2");
    REFUSED(LOSS(RNN_LOSS_MSE, NULL, 0, list, 2), wrong, "weights[0] is -1");
    target[5] = 2;
    REFUSED(LOSS(RNN_LOSS_BINARY_CROSS_ENTROPY, NULL, 0, NULL, 0), wrong, "target[5] is 2");
    output[1] = 1 - output[1] / 8;
    REFUSED(LOSS(RNN_LOSS_BINARY_CROSS_ENTROPY, NULL, 0, NULL, 0), wrong, "output[1]", "last call");
    rnn_session_destroy(session);

    session = after_call(RNN_SOFTMAX, 2, 0, output);
    REFUSED(LOSS(RNN_LOSS_BINARY_CROSS_ENTROPY, NULL, 0, NULL, 0), RNN_UNSUPPORTED, "softmax");
    const int32_t labels[4] = {0};
    REFUSED(
        rnn_weighted_cross_entropy(session, output, 8, labels, 4, list + 1, 1, 0, NULL, 0, &loss),
        wrong, "weight_count is 1; expected 0 or 2");
    REFUSED(rnn_weighted_cross_entropy(session, output, 8, labels, 4, NULL, 0, 2, NULL, 0, &loss),
            wrong, "smoothing is 2");
    assert_true(loss == -1);
    rnn_session_destroy(session);
}

TEST(a_sigmoid_that_is_sure_and_wrong_gives_the_loss_and_gradient_of_its_score) {
    rnn_model *model = NULL;
    OK(rnn_model_create(2, &model));
    OK(rnn_model_add_activation(model, RNN_SIGMOID));
    FOR_EACH_ISA(isa) {
        rnn_plan *plan = create_plan_for(TRAINING, model, isa, 1);
        rnn_session *session = session_on(plan);
        float output[2], gradient[2];
        double loss = 0;
        OK(rnn_execute(session, 1, 1, (float[]){300, -100}, 2, output, 2, 0));
        OK(rnn_loss(session, RNN_LOSS_BINARY_CROSS_ENTROPY, output, 2, (float[]){0, 1}, 2, NULL, 0,
                    NULL, 0, output, 2, &loss));
        OK(rnn_backward(session, output, 2, gradient, 2, 0));
        assert_near(loss, 200);
        assert_close("gradient", gradient, (double[]){0.5, -0.5}, 2);
        rnn_session_destroy(session);
        rnn_plan_destroy(plan);
    }
    rnn_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mean_squared_error_skips_the_padding_in_either_layout),
        cmocka_unit_test(an_empty_row_has_a_final_state_but_no_last_step),
        cmocka_unit_test(cross_entropy_skips_padding_and_negative_labels_and_takes_any_scores),
        cmocka_unit_test(cross_entropy_is_the_same_after_scores_a_softmax_or_its_logarithm),
        cmocka_unit_test(
            a_softmax_that_is_sure_of_the_wrong_label_gives_the_loss_and_gradient_of_its_scores),
        cmocka_unit_test(an_underflow_that_the_last_call_did_not_give_is_refused),
        cmocka_unit_test(wrong_arrays_are_refused_before_anything_is_written),
        cmocka_unit_test(wrong_settings_are_named),
        cmocka_unit_test(a_sigmoid_that_is_sure_and_wrong_gives_the_loss_and_gradient_of_its_score),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
