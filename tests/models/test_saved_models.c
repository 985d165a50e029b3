/* Models that earlier releases saved. */
#include "fixed_run.h"

#include <glob.h>
#include <unistd.h>

static int64_t read_file(const char *path, char *bytes, size_t most) {
    FILE *file = non_null(fopen(path, "rb"));
    const size_t size = fread(bytes, 1, most, file);
    fclose(file);
    assert_true(size < most);
    return (int64_t)size;
}

/* Then nothing was lost, whether it reaches the output or not. */
static void assert_saves_as(const rnn_model *model, const char *original) {
    static char bytes[2][1 << 14];
    char path[] = TEMPORARY_FOLDER "rnn-saved-XXXXXX";
    close(mkstemp(path));
    OK(rnn_model_save(model, path));
    const int64_t size = read_file(path, bytes[0], sizeof bytes[0]);
    unlink(path);
    assert_int_equal(size, read_file(original, bytes[1], sizeof bytes[1]));
    assert_memory_equal(bytes[0], bytes[1], size);
}

static void opens_whole(void **path) {
    rnn_model *model = NULL;
    const char *text = NULL;
    float got[MOST_OUTPUTS];
    double wanted[MOST_OUTPUTS];
    int count = 0;
    OK(rnn_model_load(*path, NULL, &model));
    OK(rnn_model_get_metadata(model, "output", &text));
    for (char *next = non_null((char *)text); *next;) wanted[count++] = strtod(next, &next);
    int64_t got_count = 0;
    if (QUERY(rnn_model_query, model, RNN_MODEL_NODE_COUNT) == 0)
        got_count = run_fixed_call(model, got);
    else
        OK(run_fixed_ports(model, NULL, got, &got_count));
    assert_int_equal(got_count, count);
    assert_close("output", got, wanted, count);
    assert_saves_as(model, *path);
    rnn_model_destroy(model);
}

int main(void) {
    glob_t found;
    if (glob(committed_model("format-*/*"), 0, NULL, &found) != 0) return 1;
    int failures = 0;
    for (char **path = found.gl_pathv; *path; path++) {
        const struct CMUnitTest tests[] = {{basename(*path), opens_whole, NULL, NULL, *path}};
        failures += cmocka_run_group_tests(tests, NULL, NULL);
    }
    globfree(&found);
    return failures;
}
