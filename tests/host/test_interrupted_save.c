/* A save that meets a full disk, or is killed, at each of its writes in turn; on a file system
 * with unnamed files, and on one without. */
#include "workload.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int calls_until_trouble = -1;
static int trouble_signal; /* or 0 for a full disk */
static bool has_unnamed_files;
static char events[8]; /* f: a file is synced; r: it is renamed; d: a directory is synced */
static int directory_error;

static bool meets_trouble(void) {
    if (calls_until_trouble-- != 0) return false;
    if (trouble_signal != 0) raise(trouble_signal);
    errno = ENOSPC;
    return trouble_signal == 0;
}

static void note(char event) {
    const size_t count = strlen(events);
    if (count + 1 < sizeof events) events[count] = event;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t write(int file, const void *bytes, size_t count) {
    return meets_trouble() ? -1 : syscall(SYS_write, file, bytes, count);
}
int fsync(int file) {
    struct stat status;
    const bool is_directory = fstat(file, &status) == 0 && S_ISDIR(status.st_mode);
    note(is_directory ? 'd' : 'f');
    if (!is_directory) return meets_trouble() ? -1 : 0;
    errno = directory_error;
    return directory_error != 0 ? -1 : 0;
}
int rename(const char *from, const char *to) {
    note('r');
    return meets_trouble() ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}
int open(const char *path, int flags, ...) {
    errno = EOPNOTSUPP;
    if ((flags & O_TMPFILE) == O_TMPFILE && !has_unnamed_files) return -1;
    return openat(AT_FDCWD, path, flags, 0666);
}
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

static size_t count_leftovers(void) {
    glob_t found = {0};
    glob(".rnn-save-*", 0, NULL, &found);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

TEST(a_full_disk_leaves_the_old_file_and_no_other) {
    OK(save_with_trouble("old", -1));
    trouble_signal = 0;
    int calls = 0;
    for (rnn_status status = 0; (status = save_with_trouble("new", calls)) != RNN_OK; calls++) {
        REFUSED(status, RNN_IO_ERROR, "No space left");
        assert_whole("old");
        assert_int_equal(count_leftovers(), 0);
    }
    assert_true(calls > 2);
    assert_whole("new");
}

TEST(a_kill_leaves_the_old_file_and_nothing_after_the_next_save) {
    OK(save_with_trouble("old", -1));
    trouble_signal = SIGKILL;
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
    assert_int_equal(count_leftovers(), 0);
}

TEST(a_save_spares_the_file_that_another_process_is_writing) {
    trouble_signal = SIGSTOP;
    int calls = 0;
    for (int status = 0;; calls++) {
        const pid_t child = fork();
        if (child == 0) _exit(save_with_trouble("slow", calls));
        waitpid(child, &status, WUNTRACED);
        if (status == 0) break;
        const rnn_status quick = save_with_trouble("quick", -1);
        kill(child, SIGCONT);
        waitpid(child, &status, 0);
        OK(quick);
        assert_int_equal(status, 0);
        assert_whole("slow");
    }
    assert_true(calls > 2);
}

TEST(only_abandoned_saves_are_removed) {
    close(creat(".rnn-save-4294967295", 0666));
    close(creat(".rnn-save-notes", 0666));
    OK(save_with_trouble("new", -1));
    assert_int_equal(unlink(".rnn-save-notes"), 0);
    assert_int_equal(count_leftovers(), 0);
}

TEST(the_folder_is_synced_after_the_rename) {
    memset(events, 0, sizeof events);
    OK(save_with_trouble("old", -1));
    assert_string_equal(events, "frd");
    directory_error = EIO;
    REFUSED(save_with_trouble("new", -1), RNN_IO_ERROR, "sync the folder");
    directory_error = EINVAL; /* a file system that syncs no folders */
    OK(save_with_trouble("new", -1));
    directory_error = 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_disk_leaves_the_old_file_and_no_other),
        cmocka_unit_test(a_kill_leaves_the_old_file_and_nothing_after_the_next_save),
        cmocka_unit_test(a_save_spares_the_file_that_another_process_is_writing),
        cmocka_unit_test(only_abandoned_saves_are_removed),
        cmocka_unit_test(the_folder_is_synced_after_the_rename),
    };
    char directory[] = "/tmp/rnn-save-XXXXXX";
    if (!mkdtemp(directory) || chdir(directory)) return 1;
    int failures = cmocka_run_group_tests(tests, build_workload, NULL);
    has_unnamed_files = true;
    failures += cmocka_run_group_tests(tests, NULL, NULL);
    return unlink("model") || rmdir(directory) || failures;
}
