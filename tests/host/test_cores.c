/* A process that may use fewer cores than the machine has. No test can count on a real quota, so
 * the kernel's files are made up. bench/scenarios.cpp measures the times. */
#include "workload.h"

#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

/* Paths and their contents in turn, up to a NULL. */
static const char *const *made_up_files;

/* The library opens the kernel's files with this. */
FILE *fopen64(const char *path, const char *mode) { /* NOLINT(readability-inconsistent-*) */
    if (!made_up_files || !strstr(path, "cgroup"))
        return ((__typeof__(&fopen64))dlsym(RTLD_NEXT, "fopen64"))(path, mode);
    for (const char *const *file = made_up_files; *file; file += 2) {
        if (strcmp(path, file[0]) != 0) continue;
        const int descriptor = memfd_create("made up", 0);
        return pwrite(descriptor, file[1], strlen(file[1]), 0) < 0 ? NULL
                                                                   : fdopen(descriptor, mode);
    }
    return NULL;
}

#define THREADS_WITH(...) threads_with((const char *[]){__VA_ARGS__, NULL})
static int64_t threads_with(const char *const *files) {
    made_up_files = files;
    const int64_t threads = QUERY(rnn_engine_query, test_engine(), RNN_ENGINE_THREADS);
    made_up_files = NULL;
    return threads;
}

TEST(a_quota_limits_the_default_thread_count) {
    const char *own = "/proc/self/cgroup";
    const char *quota_v1 = "/sys/fs/cgroup/cpu/cpu.cfs_quota_us";
    const char *period_v1 = "/sys/fs/cgroup/cpu/cpu.cfs_period_us";
    const int64_t cores = THREADS_WITH(own, "");
    if (cores == 1) skip();
    assert_int_equal(THREADS_WITH(own, "0::/\n", "/sys/fs/cgroup/cpu.max", "max 100000\n"), cores);
    assert_int_equal(THREADS_WITH(own, "0::/\n", "/sys/fs/cgroup/cpu.max", "150000 100000\n"), 1);
    assert_int_equal(THREADS_WITH(own, "0::/\n", "/sys/fs/cgroup/cpu.max", "20000 100000\n"), 1);
    assert_int_equal(THREADS_WITH(own, "0::/\n", "/sys/fs/cgroup/cpu.max", "20000 10000\n"), 2);
    assert_int_equal(THREADS_WITH(own, "0::/a.slice/b.service\n",
                                  "/sys/fs/cgroup/a.slice/b.service/cpu.max", "max 100000\n",
                                  "/sys/fs/cgroup/a.slice/cpu.max", "100000 100000\n"),
                     1);
    const char *version_1 = "3:cpuset:/\n2:cpu,cpuacct:/docker/1f\n0::/\n";
    assert_int_equal(THREADS_WITH(own, version_1, quota_v1, "-1\n", period_v1, "100000\n"), cores);
    assert_int_equal(THREADS_WITH(own, version_1, quota_v1, "50000\n", period_v1, "100000\n"), 1);
}

TEST(an_affinity_mask_limits_it_too_and_more_threads_than_cores_still_finish) {
    cpu_set_t all;
    sched_getaffinity(0, sizeof all, &all);
    rnn_session *session = create_session(workload_model, RNN_ISA_BEST, 4);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(QUERY(rnn_engine_query, test_engine(), RNN_ENGINE_THREADS), 1);
    assert_true(is_right(session));
    sched_setaffinity(0, sizeof all, &all);
    rnn_session_destroy(session);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_quota_limits_the_default_thread_count),
        cmocka_unit_test(an_affinity_mask_limits_it_too_and_more_threads_than_cores_still_finish),
    };
    return cmocka_run_group_tests(tests, build_workload, NULL);
}
