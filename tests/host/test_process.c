/* The host's forks, its environment, and its rules for executable memory. */
#include "pools.h"
#include "workload.h"

#ifdef _WIN32
#include <windows.h>

/* Wine's own code may be both, so this counts what a plan adds. */
static size_t writable_code_bytes(void) {
    size_t bytes = 0;
    MEMORY_BASIC_INFORMATION region;
    for (const char *at = NULL; VirtualQuery(at, &region, sizeof region);
         at = (char *)region.BaseAddress + region.RegionSize)
        if (region.State == MEM_COMMIT && region.Protect == PAGE_EXECUTE_READWRITE)
            bytes += region.RegionSize;
    return bytes;
}

TEST(no_memory_is_both_writable_and_executable) {
    const size_t before = writable_code_bytes();
    rnn_plan *plan = create_plan(workload_model, widest_isa(), 1);
    assert_int_equal(writable_code_bytes(), before);
    rnn_plan_destroy(plan);
}
#else
#include <sys/prctl.h>

static int run_in_child(rnn_session *session) { return !is_right(session); }

TEST(a_child_can_call_after_a_threaded_call_and_a_fork) {
    rnn_session *threaded = create_session(workload_model, RNN_ISA_BEST, 2);
    rnn_session *fresh = create_session(workload_model, RNN_ISA_BEST, 2);
    assert_true(is_right(threaded));
    assert_int_equal(exit_status_of(run_in_child, fresh), 0);
    rnn_session_destroy(fresh);
    rnn_session_destroy(threaded);
}

static Pool pool;

static int run_on_a_new_pool(rnn_session *session) {
    assert_true(is_right(session));
    assert_int_equal(pool.calls, 0);
    OK(rnn_session_set_thread_pool(session, run_in_turn, &pool, 2));
    return !is_right(session) || pool.calls == 0;
}

TEST(a_child_leaves_its_parents_pool_alone_and_may_bring_its_own) {
    rnn_session *session = create_session(workload_model, RNN_ISA_BEST, 2);
    OK(rnn_session_set_thread_pool(session, run_in_turn, &pool, 2));
    assert_int_equal(exit_status_of(run_on_a_new_pool, session), 0);
    rnn_session_destroy(session);
}

enum { NO_SUCH_PROTECTION = 2 };

static int run_without_executable_memory(rnn_session *unused __attribute__((unused))) {
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 }; /* newer than Debian 12's headers */
    if (prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0, 0, 0) != 0) return NO_SUCH_PROTECTION;
    assert_contains(rnn_plan_describe(create_plan(workload_model, RNN_ISA_BEST, 1)),
                    "portable kernels: the system refuses executable memory");
    Trial trial = start_trial(&workload_network, RNN_ISA_BEST, 1);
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
    rnn_plan *plan = create_plan(workload_model, widest_isa(), 1);
    FILE *maps = non_null(fopen("/proc/self/maps", "r"));
    for (char line[1024]; fgets(line, sizeof line, maps);) assert_null(strstr(line, " rwx"));
    fclose(maps);
    rnn_plan_destroy(plan);
}
#endif

TEST(the_environment_caps_the_instruction_set) {
    rnn_engine *engine = NULL;
    rnn_plan *plan = NULL;
    const int widest = widest_isa_for(RNN_INT8);
    rnn_model *model = build_model_in(RNN_INT8, &workload_network);
    const char *values[] = {"portable", "AVX2_VNNI", "avx512_core", "AVX512_CORE_AMX"};
    for (int at = 0; at < COUNT(values); at++) {
        setenv("RNN_MAX_ISA", values[at], 1);
        plan = create_plan(model, RNN_ISA_BEST, 1);
        const int cap = RNN_ISA_PORTABLE + at;
        assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_ISA), cap < widest ? cap : widest);
        assert_contains(rnn_plan_describe(plan),
                        cap < widest ? "RNN_MAX_ISA" : "the widest that this CPU has");
        rnn_plan_destroy(plan);
    }
    rnn_model_destroy(model);
    setenv("RNN_MAX_ISA", "avx3", 1);
    REFUSED(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine), RNN_INVALID_ARGUMENT, "RNN_MAX_ISA",
            "avx3");
    unsetenv("RNN_MAX_ISA");
}

int main(void) {
    const struct CMUnitTest tests[] = {
#ifndef _WIN32
        cmocka_unit_test(a_child_leaves_its_parents_pool_alone_and_may_bring_its_own),
        cmocka_unit_test(a_child_can_call_after_a_threaded_call_and_a_fork),
        cmocka_unit_test(without_executable_memory_a_plan_runs_portably_and_says_why),
#endif
        cmocka_unit_test(no_memory_is_both_writable_and_executable),
        cmocka_unit_test(the_environment_caps_the_instruction_set),
    };
    return cmocka_run_group_tests(tests, build_workload, NULL);
}
