/* CTC and CRF on numbers that can be worked out by hand, and their refusals. tests/peers compares
 * them with other libraries. */
#include "support.h"

static const float two_steps[] = {0.6F, 0.4F, 0.6F, 0.4F};

TEST(the_likeliest_labels_need_not_be_those_of_the_likeliest_path) {
    int32_t labels[2];
    float chance = 0;
    OK(rnn_ctc_decode(2, 1, 2, two_steps, 4, NULL, 0, 0, 0, labels, 2, &chance, 1,
                      RNN_PROBABILITIES));
    assert_memory_equal(labels, ((int32_t[]){-1, -1}), sizeof labels);
    assert_close("the path", &chance, (double[]){log(0.36)}, 1);
    OK(rnn_ctc_decode(2, 1, 2, two_steps, 4, NULL, 0, 0, 2, labels, 2, &chance, 1,
                      RNN_PROBABILITIES));
    assert_memory_equal(labels, ((int32_t[]){1, -1}), sizeof labels);
    assert_close("the labels", &chance, (double[]){log(0.64)}, 1);

    float scores[4];
    double loss = 0;
    for (int at = 0; at < 4; at++) scores[at] = logf(two_steps[at]);
    OK(rnn_ctc_loss(2, 1, 2, scores, 4, NULL, 0, 0, labels, 2, scores, 4, &loss, 0));
    assert_true(fabs(loss + log(0.64)) < 1e-6);
    assert_close("gradient", scores, (double[]){0.225, -0.225, 0.225, -0.225}, 4);
}

/* With equal scores all the paths are equally likely, and only one has no label. */
TEST(ctc_has_any_range_and_stays_inside_its_arrays) {
    for (int64_t classes = 2; classes < 20; classes++) {
        const int64_t steps = 700, count = steps * classes;
        float *scores = guarded_allocate(count);
        int32_t labels[700];
        memset(scores, 0, count * sizeof *scores);
        double loss = 0;
        OK(rnn_ctc_decode(steps, 1, classes, scores, count, NULL, 0, 0, 3, labels, steps, NULL, 0,
                          0));
        OK(rnn_ctc_loss(steps, 1, classes, scores, count, NULL, 0, 1, NULL, 0, scores, count, &loss,
                        0));
        assert_true(fabs(loss / (double)steps - log((double)classes)) < 1e-6);
        assert_close("gradient", scores + count - classes,
                     (double[]){1 / (double)classes, 1 / (double)classes - 1}, 2);
        guarded_free(scores, count);
    }
}

TEST(a_crf_follows_its_transitions_and_takes_empty_rows) {
    /* It must start with 0, and then alternate, though the scores favour 1. */
    const float transitions[] = {-INFINITY, 0, 0, -INFINITY, 0, -INFINITY, 0, 0};
    const float scores[] = {0, 5, 0, 5, 0, 5, NAN, NAN, NAN, NAN, NAN, NAN};
    const int32_t lengths[] = {3, 0};
    int32_t tags[6];
    float chances[2], gradient[12], of_transitions[8];
    double loss = 1;
    OK(rnn_crf_decode(3, 2, 2, scores, 12, lengths, 2, transitions, 8, tags, 6, chances, 2,
                      RNN_BATCH_FIRST));
    assert_memory_equal(tags, ((int32_t[]){0, 1, 0, -1, -1, -1}), sizeof tags);
    assert_close("log-probabilities", chances, (double[2]){0}, 2);
    for (int wrong = 0; wrong < 2; wrong++) {
        tags[0] = wrong;
        OK(rnn_crf_loss(3, 2, 2, scores, 12, lengths, 2, transitions, 8, tags, 6, gradient, 12,
                        of_transitions, 8, &loss, RNN_BATCH_FIRST));
        assert_true(loss == (wrong ? INFINITY : 0));
        assert_close("gradient", gradient, (double[12]){0}, 12);
        assert_close("transitions' gradient", of_transitions, (double[8]){0}, 8);
    }
}

TEST(empty_batches_have_no_loss) {
    const float transitions[8] = {0};
    for (int64_t batch = 0; batch < 2; batch++) {
        double loss = 1;
        OK(rnn_ctc_loss(0, batch, 2, NULL, 0, NULL, 0, 0, NULL, 0, NULL, 0, &loss, 0));
        assert_true(loss == 0);
        OK(rnn_crf_loss(0, batch, 2, NULL, 0, NULL, 0, transitions, 8, NULL, 0, NULL, 0, NULL, 0,
                        &loss, 0));
        assert_true(loss == 0);
        OK(rnn_ctc_decode(0, batch, 2, NULL, 0, NULL, 0, 0, 4, NULL, 0, NULL, 0, 0));
        OK(rnn_crf_decode(0, batch, 2, NULL, 0, NULL, 0, transitions, 8, NULL, 0, NULL, 0, 0));
    }
}

static rnn_status ctc_loss_of(const float *scores, int32_t length, int32_t blank, int32_t first,
                              int32_t second, int flags) {
    float gradient[4] = {7};
    const rnn_status status =
        rnn_ctc_loss(2, 1, 2, scores, 4, &length, 1, blank, (int32_t[]){first, second}, 2, gradient,
                     4, &(double){0}, flags);
    assert_true(gradient[0] == 7);
    return status;
}

TEST(wrong_arguments_are_named_and_nothing_is_written) {
    const int wrong = RNN_INVALID_ARGUMENT;
    REFUSED(ctc_loss_of(two_steps, 3, 0, 1, -1, 0), wrong, "lengths[0] is 3");
    REFUSED(ctc_loss_of(two_steps, 2, 2, 1, -1, 0), wrong, "blank is 2");
    REFUSED(ctc_loss_of(two_steps, 2, 0, 1, 0, 0), wrong, "label 1 of row 0", "the blank");
    REFUSED(ctc_loss_of(two_steps, 2, 0, 2, -1, 0), wrong, "past the last class");
    REFUSED(ctc_loss_of(two_steps, 2, 0, -1, 1, 0), wrong, "behind the padding");
    REFUSED(ctc_loss_of(two_steps, 2, 0, 1, -1, RNN_CONTINUE), wrong, "flags is 1");
    REFUSED(ctc_loss_of((float[]){0, 1, -3, 1}, 2, 0, 1, -1, RNN_PROBABILITIES), wrong, "step 1",
            "-3");
    REFUSED(ctc_loss_of((float[]){0, 1, 1, NAN}, 2, 0, 1, -1, 0), RNN_NOT_FINITE,
            "step 1 of row 0");
    REFUSED(ctc_loss_of((float[]){NAN, 1, 1, 0}, 2, 0, 1, -1, RNN_PROBABILITIES), RNN_NOT_FINITE,
            "step 0");

    float numbers[8] = {0};
    int32_t tags[2] = {0, 2};
    double loss = 0;
    REFUSED(rnn_ctc_loss(2, 1, 2, numbers, 4, NULL, 0, 0, NULL, 0, numbers + 1, 4, &loss, 0), wrong,
            "gradient overlaps");
    REFUSED(rnn_ctc_decode(2, 1, 2, numbers, 3, NULL, 0, 0, 0, tags, 2, NULL, 0, 0), wrong,
            "score_count is 3");
    REFUSED(rnn_ctc_decode(2, 1, 2, numbers, 4, NULL, 0, 0, -1, tags, 2, NULL, 0, 0), wrong,
            "beam_width is -1");
    REFUSED(rnn_crf_decode(2, 1, 2, two_steps, 4, NULL, 0, numbers, 4, tags, 2, NULL, 0, 0), wrong,
            "transition_count is 4; expected 8");
    REFUSED(rnn_crf_loss(2, 1, 2, two_steps, 4, NULL, 0, numbers, 8, tags, 2, NULL, 0, NULL, 0,
                         &loss, 0),
            wrong, "tag at step 1 of row 0 is 2");
    numbers[5] = NAN;
    REFUSED(rnn_crf_decode(2, 1, 2, two_steps, 4, NULL, 0, numbers, 8, tags, 2, NULL, 0, 0),
            RNN_NOT_FINITE, "transitions[5]");
    assert_int_equal(tags[1], 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_likeliest_labels_need_not_be_those_of_the_likeliest_path),
        cmocka_unit_test(ctc_has_any_range_and_stays_inside_its_arrays),
        cmocka_unit_test(a_crf_follows_its_transitions_and_takes_empty_rows),
        cmocka_unit_test(empty_batches_have_no_loss),
        cmocka_unit_test(wrong_arguments_are_named_and_nothing_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
