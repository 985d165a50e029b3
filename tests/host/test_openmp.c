/* A host that uses OpenMP itself, or limits it. */
#include "workload.h"

#include <omp.h>
#include <stdatomic.h>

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
        cmocka_unit_test(any_number_of_threads_gives_the_same_bits),
        cmocka_unit_test(a_call_works_inside_the_hosts_own_parallel_region),
        cmocka_unit_test(the_hosts_settings_may_change_under_a_session_and_stay_its_own),
    };
    return cmocka_run_group_tests(tests, build_workload, NULL);
}
