/* A host that uses OpenMP itself, or limits it. */
#include "workload.h"

#include <float.h>
#include <omp.h>
#include <stdatomic.h>

/* It comes first, so that OpenMP starts its threads inside the library's call. Subnormals are what
 * would make training slow. */
TEST(training_flushes_a_fading_gradient_and_leaves_the_hosts_threads_their_mode) {
    enum { LONG = 300, ROWS = 8, NUMBERS = LONG * ROWS * INPUTS };
    static float input[NUMBERS];
    static float gradient[NUMBERS];
    float output[ROWS * UNITS];
    for (int at = 0; at < NUMBERS; at++) input[at] = -0.1F;
    rnn_plan *plan = create_plan_for(TRAINING, workload_model, RNN_ISA_BEST, 2);
    rnn_session *session = session_on(plan);
    OK(rnn_execute(session, LONG, ROWS, input, NUMBERS, output, COUNT(output), RNN_LAST_STEP));
    assert_int_equal(last_threads(session), 2);
    for (int at = 0; at < COUNT(output); at++) output[at] = 1e-20F;
    OK(rnn_backward(session, output, COUNT(output), gradient, NUMBERS, 0));
    for (int at = 0; at < NUMBERS; at++)
        assert_int_not_equal(fpclassify(gradient[at]), FP_SUBNORMAL);
    assert_true(gradient[0] == 0 && gradient[NUMBERS - 1] != 0);

    atomic_int keeping_subnormals = 0;
#pragma omp parallel num_threads(2)
    {
        volatile float tiny = FLT_MIN;
        keeping_subnormals += tiny / 2 > 0;
    }
    assert_int_equal(keeping_subnormals, 2);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
}

TEST(any_number_of_threads_gives_the_same_bits) {
    const int counts[] = {2, 3, 5, 16};
    for (int at = 0; at < COUNT(counts); at++) {
        const int limit = omp_get_thread_limit();
        for (int batch = 1; batch <= MOST_ROWS; batch += 4) {
            rnn_session *session = create_session(workload_model, RNN_ISA_BEST, counts[at]);
            OK(run_and_compare(session, batch));
            assert_in_range(last_threads(session), 2, counts[at] < limit ? counts[at] : limit);
            rnn_session_destroy(session);
        }
    }
}

TEST(a_call_works_inside_the_hosts_own_parallel_region) {
    rnn_session *sessions[] = {create_session(workload_model, RNN_ISA_BEST, 4),
                               create_session(workload_model, RNN_ISA_BEST, 4)};
    atomic_int right = 0;
#pragma omp parallel for num_threads(2)
    for (int at = 0; at < 2; at++) right += is_right(sessions[at]);
    assert_int_equal(right, 2);
    for (int at = 0; at < 2; at++) {
        assert_int_equal(last_threads(sessions[at]), 1);
        rnn_session_destroy(sessions[at]);
    }
}

TEST(the_hosts_settings_may_change_under_a_session_and_stay_its_own) {
    rnn_session *session = create_session(workload_model, RNN_ISA_BEST, 4);
    const int before = omp_get_max_threads();
    const int counts[] = {1, 7, 2, before};
    for (int at = 0; at < COUNT(counts); at++) {
        omp_set_num_threads(counts[at]);
        omp_set_dynamic(at == 2);
        assert_true(is_right(session));
        assert_int_equal(omp_get_max_threads(), counts[at]);
    }
    rnn_session_destroy(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            training_flushes_a_fading_gradient_and_leaves_the_hosts_threads_their_mode),
        cmocka_unit_test(any_number_of_threads_gives_the_same_bits),
        cmocka_unit_test(a_call_works_inside_the_hosts_own_parallel_region),
        cmocka_unit_test(the_hosts_settings_may_change_under_a_session_and_stay_its_own),
    };
    return cmocka_run_group_tests(tests, build_workload, NULL);
}
