/* A save that meets a full disk, or is killed, at each of its writes in turn. */
#include "workload.h"

#include <errno.h>
#include <glob.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int calls_until_trouble = -1;
static bool trouble_kills;

static bool meets_trouble(void) {
    if (calls_until_trouble-- != 0) return false;
    if (trouble_kills) raise(SIGKILL);
    errno = ENOSPC;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int file, const void *bytes, size_t count) {
    return meets_trouble() ? -1 : syscall(SYS_write, file, bytes, count);
}
int fsync(int file __attribute__((unused))) { return meets_trouble() ? -1 : 0; }
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static rnn_status save_with_trouble(const char *version, int calls) {
    OK(rnn_model_set_metadata(workload_model, "version", version));
    calls_until_trouble = calls;
    const rnn_status status = rnn_model_save(workload_model, "model");
    calls_until_trouble = -1;
    return status;
}

static void assert_whole(const char *version) {
    rnn_model *model = NULL;
    const char *text = NULL;
    OK(rnn_model_load("model", NULL, &model));
    OK(rnn_model_get_metadata(model, "version", &text));
    assert_string_equal(text, version);
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    OK(run_and_compare(session, 1));
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

static size_t remove_leftovers(void) {
    glob_t found = {0};
    glob(".rnn-save-*", 0, NULL, &found);
    const size_t count = found.gl_pathc;
    for (size_t at = 0; at < count; at++) unlink(found.gl_pathv[at]);
    globfree(&found);
    return count;
}

TEST(a_full_disk_leaves_the_old_file_and_no_other) {
    OK(save_with_trouble("old", -1));
    int calls = 0;
    for (rnn_status status = 0; (status = save_with_trouble("new", calls)) != RNN_OK; calls++) {
        REFUSED(status, RNN_IO_ERROR, "No space left");
        assert_whole("old");
        assert_int_equal(remove_leftovers(), 0);
    }
    assert_true(calls > 2);
    assert_whole("new");
}

TEST(a_kill_leaves_the_old_file) {
    OK(save_with_trouble("old", -1));
    trouble_kills = true;
    int calls = 0;
    for (int status = 0;; calls++) {
        if (fork() == 0) _exit(save_with_trouble("new", calls));
        wait(&status);
        if (status == 0) break;
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        assert_whole("old");
    }
    assert_true(calls > 2);
    assert_whole("new");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_disk_leaves_the_old_file_and_no_other),
        cmocka_unit_test(a_kill_leaves_the_old_file),
    };
    char directory[] = "/tmp/rnn-save-XXXXXX";
    if (!mkdtemp(directory) || chdir(directory)) return 1;
    const int failures = cmocka_run_group_tests(tests, build_workload, NULL);
    remove_leftovers();
    return unlink("model") || rmdir(directory) || failures;
}
