#include "sequences.hpp"

#include <limits>
#include <numbers>

namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr std::array two_steps{0.6F, 0.4F, 0.6F, 0.4F};

void the_readme_decodes_and_differentiates(void **) {
#include "readme_labelling.inc"
    EXPECT(are(rows, {{1}}, {0.64F}));
    EXPECT(std::abs(loss + std::log(0.64)) < 1e-6);
    EXPECT(are_close(gradient, {0.375F, -0.5625F, 0.375F, -0.5625F}));
}

void without_a_beam_ctc_takes_the_likeliest_path(void **) {
    const Scores scores{two_steps, 2, 1, 2, {}, CallFlags::probabilities};
    EXPECT(are(ctc_decode(scores, 0), {Integers{}}, {0.36F}));
    EXPECT(are(ctc_decode(scores, 1), {{0}}, {0.36F}));
}

void the_gradient_of_ctc_may_replace_the_scores(void **) {
    Floats values = logarithms({two_steps.begin(), two_steps.end()});
    const Scores scores{values, 2, 1, 2};
    EXPECT(ctc_loss(scores, 0, Integers{1, 1}) == infinity);
    EXPECT(std::abs(ctc_loss(scores, 0, Integers{1, -1}, values) + std::log(0.64)) < 1e-6);
    EXPECT(are_close(values, {0.225F, -0.225F, 0.225F, -0.225F}));
}

// Without transitions, a CRF takes each step's likeliest tag.
void rows_are_decoded_in_either_layout(void **) {
    const Floats steps_first = logarithms({0.1F, 0.9F, 0.3F, 0.7F, 0.8F, 0.2F, 1, 0});
    const Floats batch_first = logarithms({0.1F, 0.9F, 0.8F, 0.2F, 0.3F, 0.7F, 1, 0});
    const Floats transitions(8);
    const Integers lengths{2, 1};
    for (const Scores &scores : {Scores{steps_first, 2, 2, 2, lengths},
                                 Scores{batch_first, 2, 2, 2, lengths, CallFlags::batch_first}}) {
        EXPECT(are(crf_decode(scores, transitions, true), {{1, 0}, {1}}, {0.72F, 0.7F}));
        EXPECT(are(crf_decode(scores, transitions), {{1, 0}, {1}}, {1, 1}));
        EXPECT(are(ctc_decode(scores, 0), {{1}, {1}}, {0.72F, 0.7F}));
    }
    EXPECT(ctc_decode({{}, 2, 0, 2}, 0).empty());
    EXPECT(are(crf_decode({{}, 0, 2, 2}, transitions, true), {{}, {}}, {1, 1}));
}

// The tags must alternate, and with equal scores both ways to do so are equally likely.
void a_crf_has_gradients_for_its_scores_and_transitions(void **) {
    const Floats transitions{-infinity, 0, 0, -infinity, 0, 0, 0, 0};
    Floats values(4);
    Floats of_transitions(8);
    const Scores scores{values, 2, 1, 2};
    EXPECT(crf_loss(scores, transitions, Integers{1, 1}) == infinity);
    const double loss = crf_loss(scores, transitions, Integers{0, 1}, values, of_transitions);
    EXPECT(std::abs(loss - std::numbers::ln2) < 1e-6);
    EXPECT(are_close(values, {-0.5, 0.5, 0.5, -0.5}));
    EXPECT(are_close(of_transitions, {0, -0.5, 0.5, 0, -0.5, 0.5, 0.5, -0.5}));
}

void wrong_arguments_are_named(void **) {
    const Scores scores{two_steps, 2, 1, 2};
    EXPECT_REFUSED(invalid_argument, "blank is 2", ctc_loss(scores, 2, Integers{1}));
    EXPECT_REFUSED(invalid_argument, "transition_count is 4", crf_decode(scores, Floats(4)));
    EXPECT_REFUSED(invalid_argument, "score_count is 4", ctc_decode({two_steps, 3, 1, 2}, 0));
    EXPECT_REFUSED(invalid_argument, "-1", ctc_decode({two_steps, -1, 1, 2}, 0));
}

} // namespace

int main() {
    const CMUnitTest tests[] = {
        cmocka_unit_test(the_readme_decodes_and_differentiates),
        cmocka_unit_test(without_a_beam_ctc_takes_the_likeliest_path),
        cmocka_unit_test(the_gradient_of_ctc_may_replace_the_scores),
        cmocka_unit_test(rows_are_decoded_in_either_layout),
        cmocka_unit_test(a_crf_has_gradients_for_its_scores_and_transitions),
        cmocka_unit_test(wrong_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
