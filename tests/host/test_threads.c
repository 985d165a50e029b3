/* The host's own threads and pools. It uses no OpenMP, so that ThreadSanitizer can follow it. */
#include "lesson.h"
#include "pools.h"
#include "workload.h"

#include <float.h>
#include <pthread.h>
#include <stdatomic.h>

static rnn_session *session_with(rnn_plan *plan, rnn_pool_function run, Pool *pool, int threads) {
    rnn_session *session = session_on(plan);
    OK(rnn_session_set_thread_pool(session, run, pool, threads));
    return session;
}

/* Returns how many threads the call ran on. */
static int64_t run_on(rnn_pool_function run, Pool *pool, int plan_threads, int promised,
                      int batch) {
    rnn_plan *plan = create_plan(workload_model, RNN_ISA_BEST, plan_threads);
    rnn_session *session = session_with(plan, run, pool, promised);
    OK(run_and_compare(session, batch));
    const int64_t threads = last_threads(session);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    return threads;
}

/* On a busy machine a thread may come too late to take part, but not every time. */
TEST(a_pools_threads_share_the_work_and_give_the_same_bits) {
    for (int batch = 1; batch <= MOST_ROWS; batch += 4) {
        Pool pool = {.threads = 3};
        while (run_on(run_side_by_side, &pool, 3, 3, batch) == 1)
            assert_in_range(pool.calls, 1, 1000);
        assert_in_range(pool.most_wanted, 2, 3);
    }
}

TEST(a_pool_is_asked_for_no_more_than_it_and_the_plan_allow) {
    Pool pool = {.threads = 8};
    assert_int_equal(run_on(run_side_by_side, &pool, 8, 1, MOST_ROWS), 1);
    assert_int_equal(run_on(run_side_by_side, &pool, 1, 8, MOST_ROWS), 1);
    assert_int_equal(pool.calls, 0);
    run_on(run_side_by_side, &pool, 8, 2, MOST_ROWS);
    run_on(run_side_by_side, &pool, 2, 8, MOST_ROWS);
    assert_true(pool.calls == 2 && pool.most_wanted == 2);
}

TEST(a_pool_that_grants_too_few_threads_cannot_deadlock_a_call) {
    for (int batch = 1; batch <= MOST_ROWS; batch += 4) {
        Pool pool = {0};
        assert_int_equal(run_on(run_in_turn, &pool, 8, 8, batch), 1);
        assert_int_equal(run_on(run_none, &pool, 8, 8, batch), 1);
        for (pool.threads = 1; pool.threads <= 3; pool.threads++)
            assert_in_range(run_on(run_side_by_side, &pool, 8, 8, batch), 1, pool.threads);
        assert_int_equal(pool.calls, 5);
    }
}

/* The gradients after one step of the optimizer. */
static float *learn(const Lesson *lesson, Purpose purpose, rnn_pool_function run, Pool *pool) {
    rnn_plan *plan = create_plan_for(purpose, workload_model, RNN_ISA_BEST, run ? 4 : 1);
    rnn_session *session = session_with(plan, run, pool, run ? 4 : 0);
    rnn_optimizer *optimizer = NULL;
    OK(rnn_optimizer_create(plan, RNN_ADAMW, &optimizer));
    free(run_lesson(lesson, session));
    OK(rnn_optimizer_step(optimizer, session));
    float *gradients = run_lesson(lesson, session);
    rnn_optimizer_destroy(optimizer);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    return gradients;
}

/* A thread inherits the mode of the one that starts it. */
static void run_if_subnormals_live(void *pool, int32_t count, rnn_task_function task,
                                   void *argument) {
    volatile float tiny = FLT_MIN;
    assert_true(tiny / 2 > 0);
    run_in_turn(pool, count, task, argument);
}

TEST(training_on_any_pool_gives_the_same_bits) {
    Lesson lesson = create_lesson(&workload_network, 8, 5, RNN_USE_LENGTHS);
    float *wanted = learn(&lesson, TRAINING, NULL, NULL);
    const rnn_pool_function runs[] = {run_side_by_side, run_side_by_side, run_if_subnormals_live,
                                      run_none};
    for (int at = 0; at < COUNT(runs); at++) {
        Pool pool = {.threads = 4 - at};
        float *got = learn(&lesson, at % 2 ? RECOMPUTING : TRAINING, runs[at], &pool);
        assert_memory_equal(got, wanted, lesson.gradient_count * sizeof *got);
        assert_true(pool.calls > 0);
        free(got);
    }
    free(wanted);
    free_lesson(&lesson);
}

TEST(a_wrong_pool_is_refused_and_a_pool_can_be_taken_away) {
    Pool pool = {0};
    rnn_session *session = create_session(workload_model, RNN_ISA_BEST, 2);
    OK(rnn_session_set_thread_pool(session, run_in_turn, &pool, 2));
    REFUSED(rnn_session_set_thread_pool(session, NULL, NULL, 2), RNN_INVALID_ARGUMENT, "NULL");
    REFUSED(rnn_session_set_thread_pool(session, run_none, NULL, 0), RNN_INVALID_ARGUMENT,
            "threads is 0");
    OK(run_and_compare(session, MOST_ROWS));
    OK(rnn_session_set_thread_pool(session, NULL, NULL, 0));
    OK(run_and_compare(session, MOST_ROWS));
    assert_int_equal(pool.calls, 1);
    rnn_session_destroy(session);
}

/* Runs the function on each of some threads with 128 KiB of stack. All must return non-null. */
static void on_threads(int count, void *(*function)(void *), void *argument) {
    pthread_attr_t small_stack;
    pthread_attr_init(&small_stack);
    pthread_attr_setstacksize(&small_stack, 128 << 10);
    pthread_t threads[MOST_POOL_THREADS];
    void *results[MOST_POOL_THREADS] = {NULL};
    for (int at = 0; at < count; at++)
        assert_int_equal(pthread_create(&threads[at], &small_stack, function, argument), 0);
    for (int at = 0; at < count; at++) pthread_join(threads[at], &results[at]);
    for (int at = 0; at < count; at++) assert_non_null(results[at]);
}

static void *run_own_session(void *plan) {
    rnn_session *session = NULL;
    Pool pool = {.threads = 2};
    bool right = rnn_session_create(plan, &session) == RNN_OK && is_right(session);
    right = right && rnn_session_set_thread_pool(session, run_side_by_side, &pool, 2) == RNN_OK;
    right = right && is_right(session) && rnn_plan_describe(plan)[0] != '\0';
    rnn_session_destroy(session);
    return right ? plan : NULL;
}

TEST(threads_with_small_stacks_share_a_plan) {
    for (Purpose purpose = INFERENCE; purpose <= TRAINING; purpose++) {
        rnn_plan *plan = create_plan_for(purpose, workload_model, RNN_ISA_BEST, 0);
        on_threads(6, run_own_session, plan);
        rnn_plan_destroy(plan);
    }
}

static void *create_and_leave_no_parent(void *session) {
    rnn_engine *engine = NULL;
    rnn_plan *plan = NULL;
    const bool made = rnn_engine_create(RNN_ENGINE_CPU, 0, &engine) == RNN_OK &&
                      rnn_plan_create(engine, workload_model, NULL, &plan) == RNN_OK &&
                      rnn_session_create(plan, (rnn_session **)session) == RNN_OK;
    rnn_engine_destroy(engine);
    rnn_plan_destroy(plan);
    return made ? session : NULL;
}

static void *run(void *session) { return is_right(session) ? session : NULL; }

static void *destroy(void *session) {
    rnn_session_destroy(session);
    return workload_model;
}

TEST(a_session_is_created_run_and_destroyed_on_three_threads) {
    rnn_session *session = NULL;
    on_threads(1, create_and_leave_no_parent, (void *)&session);
    on_threads(1, run, session);
    on_threads(1, destroy, session);
}

static void *plan_and_run(void *engine) {
    rnn_plan *plan = NULL;
    const bool right = rnn_plan_create(engine, workload_model, NULL, &plan) == RNN_OK &&
                       run_own_session(plan) != NULL;
    rnn_plan_destroy(plan);
    return right ? engine : NULL;
}

TEST(threads_share_an_engine_and_a_model) { on_threads(3, plan_and_run, test_engine()); }

static atomic_int busy_refusals;

static void *contend(void *session) {
    for (int round = 0; round < 100000 && busy_refusals == 0; round++) {
        const rnn_status status = run_and_compare(session, MOST_ROWS);
        if (status == RNN_BUSY) busy_refusals++;
        if (status != RNN_BUSY && status != RNN_OK) return NULL;
    }
    return session;
}

TEST(a_second_thread_on_a_session_is_refused) {
    rnn_session *session = create_session(workload_model, RNN_ISA_BEST, 1);
    on_threads(2, contend, session);
    assert_true(busy_refusals > 0 && is_right(session));
    rnn_session_destroy(session);
}

/* Both passes, where each thread has rows of its own, and where all share one row's tasks. */
TEST(a_loop_on_threads_gives_the_bits_of_one) {
    for (int64_t rows = 1; rows <= 16; rows *= 16) {
        const int64_t steps = 3, width = rows == 1 ? 384 : 96, count = steps * rows * width;
        rnn_model *model = NULL;
        OK(rnn_model_create(width, &model));
        OK(rnn_model_add_recurrent(model, RNN_CELL_LN_LSTM, width, 0, RNN_FORWARD));
        OK(rnn_model_initialize_weights(model, rows));
        float *input = random_floats(count, 1), *results[2];
        for (int others = 0; others < 2; others++) {
            rnn_plan *plan = create_plan_for(TRAINING, model, RNN_ISA_BEST, 1 + others);
            rnn_session *session = session_on(plan);
            Pool pool = {.threads = 2};
            if (others) OK(rnn_session_set_thread_pool(session, run_side_by_side, &pool, 2));
            float *own = results[others] = random_floats(3 * count, 1);
            for (int tries = 0; tries == 0 || last_threads(session) != 1 + others; tries++) {
                assert_in_range(tries, 0, 1000);
                OK(rnn_execute(session, steps, rows, input, count, own, count, RNN_NO_RECORD));
            }
            OK(rnn_execute(session, steps, rows, input, count, own + count, count, 0));
            OK(rnn_backward(session, input, count, own + 2 * count, count, 0));
            rnn_session_destroy(session);
            rnn_plan_destroy(plan);
        }
        assert_memory_equal(results[0], results[1], 3 * count * sizeof(float));
        free(results[0]);
        free(results[1]);
        free(input);
        rnn_model_destroy(model);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pools_threads_share_the_work_and_give_the_same_bits),
        cmocka_unit_test(a_pool_is_asked_for_no_more_than_it_and_the_plan_allow),
        cmocka_unit_test(a_pool_that_grants_too_few_threads_cannot_deadlock_a_call),
        cmocka_unit_test(training_on_any_pool_gives_the_same_bits),
        cmocka_unit_test(a_loop_on_threads_gives_the_bits_of_one),
        cmocka_unit_test(a_wrong_pool_is_refused_and_a_pool_can_be_taken_away),
        cmocka_unit_test(threads_with_small_stacks_share_a_plan),
        cmocka_unit_test(a_session_is_created_run_and_destroyed_on_three_threads),
        cmocka_unit_test(threads_share_an_engine_and_a_model),
        cmocka_unit_test(a_second_thread_on_a_session_is_refused),
    };
    return cmocka_run_group_tests(tests, build_workload, NULL);
}
