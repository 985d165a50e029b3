/* Life inside someone else's process: its threads, its forks, its environment and its limits. */
#include "trial.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STEPS = 30, MOST_ROWS = 9, INPUTS = 64, UNITS = 128 };

static rnn_model *model;
static float *input;
static float *expected[MOST_ROWS + 1]; /* by batch size, from one thread */
static Network network = {.inputs = INPUTS};

static int build(void **unused __attribute__((unused))) {
    add_recurrent(&network, RNN_CELL_GRU, UNITS, 0, RNN_BIDIRECTIONAL_SUM);
    add_recurrent(&network, RNN_CELL_LSTM, UNITS, 0, RNN_FORWARD);
    model = build_model(&network);
    input = random_input(&network, (int64_t)STEPS * MOST_ROWS);
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    for (int batch = 1; batch <= MOST_ROWS; batch++)
        expected[batch] = run_network(&network, session, STEPS, batch, input, NULL, 0);
    rnn_session_destroy(session);
    return 0;
}

/* Asserts nothing, since cmocka's assertions belong to the main thread. */
static rnn_status run_and_compare(rnn_session *session, int64_t batch) {
    const int64_t count = STEPS * batch * UNITS;
    float *output = calloc(count, sizeof *output);
    rnn_status status =
        rnn_execute(session, STEPS, batch, input, STEPS * batch * INPUTS, output, count, 0);
    for (int64_t at = 0; status == RNN_OK && at < count; at++)
        if (output[at] != expected[batch][at]) status = RNN_INTERNAL_ERROR;
    free(output);
    return status;
}

static bool is_right(rnn_session *session) {
    return run_and_compare(session, 1) == RNN_OK && run_and_compare(session, MOST_ROWS) == RNN_OK;
}

TEST(any_number_of_threads_gives_the_same_bits) {
    const int counts[] = {2, 3, 5, 16};
    for (int at = 0; at < COUNT(counts); at++) {
        for (int batch = 1; batch <= MOST_ROWS; batch += 4) {
            rnn_session *session = create_session(model, RNN_ISA_BEST, counts[at]);
            OK(run_and_compare(session, batch));
            assert_in_range(QUERY(rnn_session_query, session, RNN_SESSION_LAST_THREADS), 2,
                            counts[at]);
            rnn_session_destroy(session);
        }
    }
}

TEST(a_call_works_inside_the_hosts_own_parallel_region) {
    rnn_session *sessions[] = {create_session(model, RNN_ISA_BEST, 4),
                               create_session(model, RNN_ISA_BEST, 4)};
    atomic_int right = 0;
#pragma omp parallel for num_threads(2)
    for (int at = 0; at < 2; at++) right += is_right(sessions[at]);
    assert_int_equal(right, 2);
    for (int at = 0; at < 2; at++) {
        assert_int_equal(QUERY(rnn_session_query, sessions[at], RNN_SESSION_LAST_THREADS), 1);
        rnn_session_destroy(sessions[at]);
    }
}

static void *run_own_session(void *plan) {
    rnn_session *session = NULL;
    bool right = rnn_session_create(plan, &session) == RNN_OK;
    for (int round = 0; round < 5; round++) right = right && is_right(session);
    rnn_session_destroy(session);
    return right ? plan : NULL;
}

TEST(threads_with_small_stacks_share_a_plan) {
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 128 << 10);
    rnn_plan *plan = create_plan(model, RNN_ISA_BEST, 0);
    pthread_t threads[4];
    for (int at = 0; at < COUNT(threads); at++)
        assert_int_equal(pthread_create(&threads[at], &small_stack, run_own_session, plan), 0);
    for (int at = 0; at < COUNT(threads); at++) {
        void *result = NULL;
        pthread_join(threads[at], &result);
        assert_ptr_equal(result, plan);
    }
    rnn_plan_destroy(plan);
}

static atomic_int busy_refusals;
static atomic_int wrong_results;

static void *contend(void *session) {
    for (int round = 0; round < 100000 && busy_refusals == 0; round++) {
        const rnn_status status = run_and_compare(session, MOST_ROWS);
        if (status != RNN_OK) ++*(status == RNN_BUSY ? &busy_refusals : &wrong_results);
    }
    return NULL;
}

TEST(a_second_thread_on_a_session_is_refused) {
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    pthread_t other = 0;
    pthread_create(&other, NULL, contend, session);
    contend(session);
    pthread_join(other, NULL);
    assert_true(busy_refusals > 0 && wrong_results == 0);
    rnn_session_destroy(session);
}

static int exit_status_of(int (*child)(rnn_session *), rnn_session *session) {
    const pid_t process = fork();
    if (process == 0) {
        alarm(60);
        _exit(child(session));
    }
    int status = 0;
    waitpid(process, &status, 0);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static int run_in_child(rnn_session *session) { return !is_right(session); }

TEST(a_child_can_call_after_a_threaded_call_and_a_fork) {
    rnn_session *threaded = create_session(model, RNN_ISA_BEST, 2);
    rnn_session *fresh = create_session(model, RNN_ISA_BEST, 2);
    assert_true(is_right(threaded));
    assert_int_equal(exit_status_of(run_in_child, fresh), 0);
    rnn_session_destroy(fresh);
    rnn_session_destroy(threaded);
}

enum { NO_SUCH_PROTECTION = 2 };

static int run_without_executable_memory(rnn_session *unused __attribute__((unused))) {
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 }; /* newer than Debian 12's headers */
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) != 0) return NO_SUCH_PROTECTION;
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    assert_contains(rnn_plan_describe(create_plan(model, RNN_ISA_BEST, 1)),
                    "portable kernels: the system refuses executable memory");
    Trial trial = start_trial(&network, RNN_ISA_BEST, 1);
    check_call(&trial, 2, 2, 0, NULL);
    return 0;
}

TEST(without_executable_memory_a_plan_runs_portably_and_says_why) {
    if (widest_isa() == RNN_ISA_PORTABLE) skip();
    const int status = exit_status_of(run_without_executable_memory, NULL);
    if (status == NO_SUCH_PROTECTION) skip();
    assert_int_equal(status, 0);
}

TEST(no_memory_is_both_writable_and_executable) {
    rnn_plan *plan = create_plan(model, widest_isa(), 1);
    FILE *maps = non_null(fopen("/proc/self/maps", "r"));
    for (char line[1024]; fgets(line, sizeof line, maps);) assert_null(strstr(line, " rwx"));
    fclose(maps);
    rnn_plan_destroy(plan);
}

TEST(the_environment_caps_the_instruction_set) {
    rnn_engine *engine = NULL;
    rnn_plan *plan = NULL;
    const int widest = widest_isa();
    const char *values[] = {"portable", "AVX2_VNNI", "avx512_core"};
    for (int at = 0; at < COUNT(values); at++) {
        setenv("RNN_MAX_ISA", values[at], 1);
        plan = create_plan(model, RNN_ISA_BEST, 1);
        const int cap = RNN_ISA_PORTABLE + at;
        assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_ISA), cap < widest ? cap : widest);
        assert_contains(rnn_plan_describe(plan),
                        cap < widest ? "RNN_MAX_ISA" : "the widest that this CPU has");
        rnn_plan_destroy(plan);
    }
    setenv("RNN_MAX_ISA", "avx3", 1);
    REFUSED(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine), RNN_INVALID_ARGUMENT, "RNN_MAX_ISA",
            "avx3");
    unsetenv("RNN_MAX_ISA");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_number_of_threads_gives_the_same_bits),
        cmocka_unit_test(a_call_works_inside_the_hosts_own_parallel_region),
        cmocka_unit_test(threads_with_small_stacks_share_a_plan),
        cmocka_unit_test(a_second_thread_on_a_session_is_refused),
        cmocka_unit_test(a_child_can_call_after_a_threaded_call_and_a_fork),
        cmocka_unit_test(without_executable_memory_a_plan_runs_portably_and_says_why),
        cmocka_unit_test(no_memory_is_both_writable_and_executable),
        cmocka_unit_test(the_environment_caps_the_instruction_set),
    };
    return cmocka_run_group_tests(tests, build, NULL);
}
