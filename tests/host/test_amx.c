/* AMX: its results beside the vector unit's, and what it asks of the host. */
#include "lesson.h"
#include "workload.h"

#include <signal.h>
#include <sys/time.h>

static const int precisions[] = {RNN_BF16, RNN_INT8, RNN_STATIC_INT8};

static bool takes_signal_stack(size_t kib) {
    static char stack[64 << 10];
    return sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = kib << 10}, NULL) == 0;
}

/* Linux takes one of this size only until the process may use AMX. */
static bool takes_small_signal_stack(void) { return takes_signal_stack(8); }

static rnn_plan *workload_plan(Purpose purpose, int precision, int isa) {
    rnn_model *model = build_model_in(precision, &workload_network);
    rnn_plan *plan = create_plan_for(purpose, model, isa, 1);
    rnn_model_destroy(model);
    return plan;
}

static int plan_without_asking(rnn_session *unused __attribute__((unused))) {
    assert_contains(rnn_plan_describe(workload_plan(INFERENCE, RNN_INT16, RNN_ISA_BEST)),
                    "avx512 kernels: AMX serves only");
    workload_plan(INFERENCE, RNN_F32, RNN_ISA_BEST);
    workload_plan(TRAINING, RNN_BF16, RNN_ISA_BEST);
    workload_plan(INFERENCE, RNN_INT8, RNN_ISA_AVX512);
    Network too_small_to_gain = {.inputs = 4};
    add_recurrent(&too_small_to_gain, RNN_CELL_LSTM, 4, 0, RNN_FORWARD);
    rnn_plan *in_f32 = NULL;
    OK(rnn_plan_create(test_engine(), build_model_in(RNN_INT8, &too_small_to_gain), NULL, &in_f32));
    assert_true(takes_small_signal_stack());

    setenv("RNN_MAX_ISA", "amx", 1);
    rnn_plan *refused = workload_plan(INFERENCE, RNN_INT8, RNN_ISA_BEST);
    assert_contains(rnn_plan_describe(refused), "avx512 kernels: the system refuses AMX");
    const Lesson lesson = create_lesson(&workload_network, 2, 20, 0);
    assert_memory_equal(
        run_forward(&lesson, session_on(refused)),
        run_forward(&lesson, session_on(workload_plan(INFERENCE, RNN_INT8, RNN_ISA_AVX512))),
        output_count(&lesson) * sizeof(float));
    return 0;
}

/* This comes first, since a child inherits the permission. */
TEST(only_a_plan_that_can_use_it_asks_and_a_refusal_leaves_avx512) {
    assert_int_equal(exit_status_of(plan_without_asking, NULL), 0);
}

static int plan_beside_signal_stacks(rnn_session *unused __attribute__((unused))) {
    assert_true(takes_signal_stack(16)); /* as in .NET */
    assert_contains(rnn_plan_describe(workload_plan(INFERENCE, RNN_BF16, RNN_ISA_BEST)),
                    "avx512 kernels: this thread's signal stack");
    assert_contains(rnn_plan_describe(workload_plan(INFERENCE, RNN_BF16, RNN_ISA_AMX)),
                    "amx kernels");
    assert_true(takes_signal_stack(64));
    assert_contains(rnn_plan_describe(workload_plan(INFERENCE, RNN_BF16, RNN_ISA_BEST)),
                    "amx kernels");
    return 0;
}

TEST(beside_a_tight_signal_stack_it_must_be_named) {
    assert_int_equal(exit_status_of(plan_beside_signal_stacks, NULL), 0);
}

/* In a scratch of just the size that is asked, which holds NaN and ends at an unmapped page. */
static float *output_of(const Lesson *lesson, const rnn_model *model, int isa, int threads) {
    rnn_plan *plan = create_plan(model, isa, threads);
    rnn_session *session = session_on(plan);
    const int64_t bytes = QUERY(rnn_plan_get_scratch_bytes, plan, lesson->steps, lesson->batch);
    void *scratch = guarded_allocate(bytes / (int64_t)sizeof(float));
    OK(rnn_session_set_scratch(session, scratch, bytes));
    float *output = run_forward(lesson, session);
    rnn_session_destroy(session);
    guarded_free(scratch, bytes / (int64_t)sizeof(float));
    rnn_plan_destroy(plan);
    return output;
}

TEST(integers_get_the_bits_of_avx512_and_bf16_comes_near_f32_at_every_count_of_rows) {
    for (int rows = 1; rows <= 100; rows += sweep_stride()) {
        seed_random(rows);
        Network network = {.inputs = rows % 10 == 7 ? 3000 : 1 + random_below(200)};
        const int cell = nth_cell(rows % cell_count());
        add_recurrent(&network, cell, 50 + random_below(100),
                      cell == RNN_CELL_LSTM ? random_below(2) * 70 : 0,
                      RNN_FORWARD + random_below(4));
        add_dense(&network, 1 + random_below(100), RNN_IDENTITY);
        Lesson lesson = create_lesson(&network, 1 + random_below(4), rows, random_below(8));
        for (int at = 0; at < COUNT(precisions); at++) {
            const bool is_exact = precisions[at] != RNN_BF16;
            rnn_model *model = build_model_in(precisions[at], &network);
            float *got = output_of(&lesson, model, RNN_ISA_AMX, 1);
            float *threaded = output_of(&lesson, model, RNN_ISA_AMX, 3);
            if (!is_exact) OK(rnn_model_set_precision(model, RNN_F32));
            float *wanted = output_of(&lesson, model, RNN_ISA_AVX512, 1);
            const size_t bytes = output_count(&lesson) * sizeof(float);
            assert_memory_equal(got, threaded, bytes);
            if (is_exact) assert_memory_equal(got, wanted, bytes);
            if (memcmp(got, wanted, bytes) != 0)
                assert_true(decibels(got, wanted, output_count(&lesson)) >= 40);
            free(wanted), free(threaded), free(got);
            rnn_model_destroy(model);
        }
        free_lesson(&lesson);
        free_network(&network);
    }
}

static Lesson shared_lesson;
static float *shared_output;

static int repeat_lesson(rnn_session *session) {
    float *again = run_forward(&shared_lesson, session);
    const int differs = memcmp(again, shared_output, output_count(&shared_lesson) * sizeof(float));
    free(again);
    return differs != 0;
}

static volatile sig_atomic_t signals;
static void count_signal(int number __attribute__((unused))) { signals++; }

static int repeat_under_signals(rnn_session *session) {
    signal(SIGALRM, count_signal);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    while (signals < 300)
        if (repeat_lesson(session)) return 1;
    return 0;
}

static bool holds_amx_registers(void) {
    enum { CONFIGURATION_AND_DATA = 3 << 17 };
    unsigned in_use = 0;
#ifdef __x86_64__
    __asm__ volatile("xgetbv" : "=a"(in_use) : "c"(1) : "edx");
#endif
    return (in_use & CONFIGURATION_AND_DATA) != 0;
}

TEST(a_call_gives_the_registers_back_and_outlives_a_fork_and_signals) {
    shared_lesson = create_lesson(&workload_network, STEPS, 20, 0);
    for (int at = 0; at < COUNT(precisions); at++) {
        rnn_plan *plan = workload_plan(INFERENCE, precisions[at], RNN_ISA_AMX);
        rnn_session *session = session_on(plan);
        shared_output = run_forward(&shared_lesson, session);
        assert_false(holds_amx_registers());
        assert_int_equal(exit_status_of(repeat_under_signals, session), 0);
        free(shared_output);
        rnn_session_destroy(session);
        rnn_plan_destroy(plan);
    }
    free_lesson(&shared_lesson);
    assert_false(takes_small_signal_stack());
}

int main(void) {
    if (widest_isa_for(RNN_INT8) != RNN_ISA_AMX) return 77;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_plan_that_can_use_it_asks_and_a_refusal_leaves_avx512),
        cmocka_unit_test(beside_a_tight_signal_stack_it_must_be_named),
        cmocka_unit_test(
            integers_get_the_bits_of_avx512_and_bf16_comes_near_f32_at_every_count_of_rows),
        cmocka_unit_test(a_call_gives_the_registers_back_and_outlives_a_fork_and_signals),
    };
    return cmocka_run_group_tests(tests, build_workload, NULL);
}
