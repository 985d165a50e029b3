/* Vanilla layers that pass their input on unchanged show the masks themselves. */
#include "lesson.h"

enum { STEPS = 20, BATCH = 10, WIDTH = 25, SIZE = STEPS * BATCH * WIDTH };

static rnn_session *passing_session(int layers, int isa, int threads, Purpose purpose) {
    static const float zeros[WIDTH * WIDTH];
    float identity[WIDTH * WIDTH];
    for (int at = 0; at < COUNT(identity); at++) identity[at] = at % (WIDTH + 1) ? 0 : 1;
    rnn_model *model = NULL;
    OK(rnn_model_create(WIDTH, &model));
    for (int layer = 0; layer < layers; layer++) {
        OK(rnn_model_add_recurrent(model, RNN_CELL_VANILLA, WIDTH, 0, RNN_FORWARD + layer % 2));
        OK(rnn_model_set_layer_option(model, layer, 0, RNN_LAYER_OUTPUT_ACTIVATION, RNN_IDENTITY));
        OK(rnn_model_set_weights(model, layer, 0, RNN_INPUT_WEIGHTS, RNN_ONNX, identity,
                                 COUNT(identity)));
        OK(rnn_model_set_weights(model, layer, 0, RNN_HIDDEN_WEIGHTS, RNN_ONNX, zeros,
                                 COUNT(zeros)));
    }
    rnn_plan *plan = create_plan_for(purpose, model, isa, threads);
    rnn_session *session = session_on(plan);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    return session;
}

static const float *ones(void) {
    static float values[SIZE];
    for (int at = 0; at < SIZE; at++) values[at] = 1;
    return values;
}

static void draw(rnn_session *session, float *mask, int flags) {
    OK(rnn_execute(session, STEPS, BATCH, ones(), SIZE, mask, SIZE, flags));
}

/* Within five standard deviations. */
static void assert_share(int count, int of, double share) {
    assert_true(fabs(count - of * share) <= 5 * sqrt(of * share * (1 - share)));
}

static void assert_mask(const float *mask, double kept_share) {
    int kept = 0;
    for (int at = 0; at < SIZE; at++) {
        kept += mask[at] != 0;
        assert_true(mask[at] == 0 || fabs(mask[at] * kept_share - 1) < 1e-6);
    }
    assert_share(kept, SIZE, kept_share);
}

static void assert_independent(const float *first, const float *second, int count) {
    int equal = 0;
    for (int at = 0; at < count; at++) equal += first[at] == second[at];
    assert_share(equal, count, 0.5);
}

TEST(each_layer_but_the_last_drops_its_share_and_scales_the_rest) {
    const double probabilities[] = {0, 0.1, 0.75, 1};
    float mask[SIZE];
    for (int layers = 2; layers <= 3; layers++) {
        rnn_session *session = passing_session(layers, RNN_ISA_BEST, 1, TRAINING);
        for (int at = 0; at < COUNT(probabilities); at++) {
            OK(rnn_session_set_dropout(session, probabilities[at], at));
            draw(session, mask, 0);
            assert_mask(mask, pow(1 - probabilities[at], layers - 1));
            draw(session, mask, RNN_NO_RECORD);
            assert_mask(mask, 1);
        }
        rnn_session_destroy(session);
    }
}

TEST(masks_differ_by_unit_row_step_call_and_seed) {
    float masks[3][SIZE];
    rnn_session *session = passing_session(2, RNN_ISA_BEST, 1, TRAINING);
    for (int call = 0; call < 3; call++) {
        if (call != 1) OK(rnn_session_set_dropout(session, 0.5, call / 2));
        draw(session, masks[call], 0);
        for (int earlier = 0; earlier < call; earlier++)
            assert_independent(masks[earlier], masks[call], SIZE);
    }
    const int shifts[] = {1, WIDTH, BATCH * WIDTH, (BATCH - 1) * WIDTH};
    for (int at = 0; at < COUNT(shifts); at++)
        assert_independent(masks[0], masks[0] + shifts[at], SIZE - shifts[at]);
    rnn_session_destroy(session);
}

TEST(a_seed_fixes_the_masks_and_backward_uses_the_same) {
    float first[SIZE];
    float mask[SIZE];
    FOR_EACH_ISA(isa) {
        rnn_session *session =
            passing_session(3, isa, 1 + isa - RNN_ISA_PORTABLE, isa % 2 ? TRAINING : RECOMPUTING);
        OK(rnn_session_set_dropout(session, 0.5, -7));
        if (isa != narrowest_isa()) draw(session, mask, RNN_NO_RECORD);
        draw(session, mask, 0);
        if (isa == narrowest_isa()) memcpy(first, mask, sizeof mask);
        assert_memory_equal(mask, first, sizeof mask);
        OK(rnn_session_set_dropout(session, 0.9, 8));
        OK(rnn_backward(session, ones(), SIZE, mask, SIZE, 0));
        assert_memory_equal(mask, first, sizeof mask);
        rnn_session_destroy(session);
    }
}

TEST(a_rows_mask_does_not_depend_on_the_lengths_and_spares_its_state) {
    const int32_t lengths[BATCH] = {3, 20, 0, 7, 19, 1, 7, 12, 2, 15};
    float whole[SIZE];
    float ragged[SIZE];
    rnn_session *session = passing_session(2, RNN_ISA_BEST, 1, TRAINING);
    OK(rnn_session_set_dropout(session, 0.5, 3));
    draw(session, whole, 0);
    OK(rnn_session_get_state(session, 0, RNN_HIDDEN, ragged, SIZE / STEPS));
    assert_memory_equal(ragged, ones(), SIZE / STEPS * sizeof *ragged);
    OK(rnn_session_set_dropout(session, 0.5, 3));
    OK(rnn_session_set_lengths(session, lengths, BATCH));
    draw(session, ragged, RNN_USE_LENGTHS);
    for (int at = 0; at < SIZE; at++)
        assert_true(ragged[at] ==
                    (at / WIDTH / BATCH < lengths[at / WIDTH % BATCH] ? whole[at] : 0));
    rnn_session_destroy(session);
}

static double dot(const float *first, const float *second, int64_t count) {
    double sum = 0;
    for (int64_t at = 0; at < count; at++) sum += (double)first[at] * second[at];
    return sum;
}

/* A network without activations and biases is linear in its input and in each input matrix, so each
 * of them times its gradient is the loss. */
static void check_linear_network(int direction, bool towers) {
    Network network = {.inputs = 3};
    for (int index = 0; index < 3; index++) {
        Layer *layer = (index && towers ? add_towers : add_recurrent)(&network, RNN_CELL_VANILLA, 9,
                                                                      0, direction);
        remove_weights(layer, RNN_INPUT_BIAS);
        remove_weights(layer, RNN_HIDDEN_BIAS);
        for (int side = 0; side < 2; side++)
            layer->sides[side].activations[OUTPUT].kind = RNN_IDENTITY;
    }
    rnn_model *model = build_model(&network);
    rnn_plan *plan = create_plan_for(TRAINING, model, RNN_ISA_BEST, 1);
    rnn_session *session = session_on(plan);
    Lesson lesson = create_lesson(&network, 4, 3, 0);
    float *plain = run_forward(&lesson, session);
    OK(rnn_session_set_dropout(session, 0.4, direction));
    float *output = run_forward(&lesson, session);
    assert_memory_not_equal(output, plain, output_count(&lesson) * sizeof *output);

    float slopes[9 * 18];
    const double loss = dot(output, output, output_count(&lesson));
    OK(rnn_backward(session, output, output_count(&lesson), slopes, 36, 0));
    assert_true(fabs(dot(slopes, lesson.input, 36) / loss - 1) < 1e-5);
    for (int index = 0; index < 3; index++) {
        const Layer *layer = &network.layers[index];
        const int64_t count = weight_count(layer, RNN_INPUT_WEIGHTS);
        double sum = 0;
        for (int side = 0; side < 2; side++) {
            OK(rnn_session_get_gradient(session, index, side, RNN_INPUT_WEIGHTS, RNN_PYTORCH,
                                        slopes, count));
            sum += dot(slopes, WEIGHTS(&layer->sides[side], RNN_INPUT_WEIGHTS), count);
        }
        assert_true(fabs(sum / loss - 1) < 1e-5);
    }
    free(output);
    free(plain);
    free_lesson(&lesson);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    free_network(&network);
}

TEST(gradients_pass_through_the_masks_of_joined_summed_and_towered_directions) {
    for (int variant = 0; variant < 4; variant++)
        check_linear_network(RNN_BIDIRECTIONAL_CONCAT + variant % 2, variant / 2);
}

TEST(dropout_that_is_impossible_or_idle_is_refused) {
    rnn_session *session = passing_session(1, RNN_ISA_BEST, 1, TRAINING);
    REFUSED(rnn_session_set_dropout(session, 1.5, 0), RNN_INVALID_ARGUMENT, "0 to 1");
    REFUSED(rnn_session_set_dropout(session, NAN, 0), RNN_INVALID_ARGUMENT, "0 to 1");
    REFUSED(rnn_session_set_dropout(session, 0.5, 0), RNN_INVALID_STATE, "no effect");
    OK(rnn_session_set_dropout(session, 0, 0));
    rnn_session_destroy(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_layer_but_the_last_drops_its_share_and_scales_the_rest),
        cmocka_unit_test(masks_differ_by_unit_row_step_call_and_seed),
        cmocka_unit_test(a_seed_fixes_the_masks_and_backward_uses_the_same),
        cmocka_unit_test(a_rows_mask_does_not_depend_on_the_lengths_and_spares_its_state),
        cmocka_unit_test(gradients_pass_through_the_masks_of_joined_summed_and_towered_directions),
        cmocka_unit_test(dropout_that_is_impossible_or_idle_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
