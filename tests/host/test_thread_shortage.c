/* A system that has fewer threads to give than a call wants, where libgomp would end the process.
 */
#include "workload.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

enum { WANTED = 4, MEBIBYTE = 1 << 20 };
static int64_t stack_bytes;

static int64_t mapped_bytes(void) {
    char line[100] = "";
    FILE *sizes = non_null(fopen("/proc/self/statm", "r"));
    const int64_t pages = strtol(non_null(fgets(line, sizeof line, sizes)), NULL, 10);
    fclose(sizes);
    return pages * getpagesize();
}

/* A new session each time, whose governor has seen no slow call. */
static int64_t threads_with_room_for(int stacks) {
    rnn_session *session = create_session(workload_model, RNN_ISA_BEST, WANTED);
    OK(rnn_session_reserve(session, STEPS, MOST_ROWS));
    struct rlimit limit;
    getrlimit(RLIMIT_AS, &limit);
    const struct rlimit tight = {mapped_bytes() + stacks * stack_bytes + stack_bytes / 2,
                                 limit.rlim_max};
    setrlimit(RLIMIT_AS, &tight);
    const rnn_status status = run_and_compare(session, MOST_ROWS);
    setrlimit(RLIMIT_AS, &limit);
    OK(status);
    const int64_t threads = last_threads(session);
    rnn_session_destroy(session);
    return threads;
}

TEST(a_call_runs_on_the_threads_that_there_are) {
    assert_int_equal(threads_with_room_for(0), 1);
    assert_int_equal(threads_with_room_for(1), 2);
    assert_int_equal(threads_with_room_for(0), 2);
    assert_in_range(threads_with_room_for(WANTED), 3, WANTED);
}

int main(void) {
    pthread_attr_t defaults;
    pthread_attr_init(&defaults);
    pthread_attr_setstacksize(&defaults, 8L * MEBIBYTE);
    pthread_setattr_default_np(&defaults);
    const char *named = getenv("OMP_STACKSIZE");
    stack_bytes = (named ? strtol(named, NULL, 10) : 8) * MEBIBYTE;
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_call_runs_on_the_threads_that_there_are)};
    return cmocka_run_group_tests(tests, build_workload, NULL);
}
