/* One step past each limit of docs/limits.md. The process may map so little that a call which
 * allocated first would give RNN_OUT_OF_MEMORY. test_onnx runs under the same cap. */
#include "tensor_file.h"

#include <sys/mman.h>
#include <unistd.h>

#define PAST(call, ...) REFUSED(call, RNN_LIMIT_EXCEEDED, __VA_ARGS__)

static const int64_t widest = 262144;
static const int64_t most_rows = INT32_MAX;
static rnn_model *model;

TEST(the_cap_holds_and_a_model_within_the_limits_can_meet_it) {
    OK(rnn_model_create(1 << 14, &model));
    OK(rnn_model_add_dense(model, 1 << 14, RNN_RELU));
    REFUSED(rnn_model_initialize_weights(model, 0), RNN_OUT_OF_MEMORY, "memory");
    rnn_model_destroy(model);
}

TEST(the_sizes_of_a_model) {
    PAST(rnn_model_create(widest + 1, &model), "input_size", "262144");
    OK(rnn_model_create(1, &model));
    PAST(rnn_model_add_embedding(model, most_rows + 1, 8), "vocabulary_size", "2147483647");
    PAST(rnn_model_add_embedding(model, most_rows, widest + 1), "output_size");
    PAST(rnn_model_add_recurrent(model, RNN_CELL_GRU, widest + 1, 0, RNN_FORWARD), "hidden_size");
    PAST(rnn_model_add_recurrent(model, RNN_CELL_LSTM, 8, widest + 1, RNN_FORWARD),
         "projection_size");
    PAST(rnn_model_add_dense(model, INT64_MAX, RNN_RELU), "output_size");
    for (int layer = 0; layer < 1024; layer++) OK(rnn_model_add_dense(model, widest, RNN_RELU));
    PAST(rnn_model_add_dense(model, 1, RNN_RELU), "layers", "1024");
    rnn_model_destroy(model);
}

TEST(the_sizes_of_a_call) {
    float numbers[2] = {0};
    rnn_tensor *tensor = NULL;
    rnn_options *options = NULL;
    OK(rnn_options_create(&options));
    PAST(rnn_options_set(options, RNN_OPTION_THREADS, 1025), "1024");
    OK(rnn_model_create(1, &model));
    OK(rnn_model_add_recurrent(model, RNN_CELL_AUGRU, 1, 0, RNN_REVERSE));
    OK(rnn_model_initialize_weights(model, 0));
    rnn_plan *plan = create_plan_for(TRAINING, model, RNN_ISA_BEST, 1);
    rnn_session *session = session_on(plan);
    const int64_t sizes[][2] = {{most_rows + 1, 1}, {1, most_rows + 1}, {1 << 24, (1 << 24) + 1}};
    for (int at = 0; at < COUNT(sizes); at++) {
        const int64_t steps = sizes[at][0];
        const int64_t batch = sizes[at][1];
        const char *limit = at == 2 ? "limit" : "2147483647";
        PAST(rnn_session_reserve(session, steps, batch), limit);
        PAST(rnn_plan_get_scratch_bytes(plan, steps, batch, &query_result), limit);
        PAST(rnn_execute(session, steps, batch, numbers, steps * batch, numbers + 1, 1, 0), limit);
    }
    PAST(rnn_session_reset(session, most_rows + 1), "batch");
    PAST(rnn_session_set_state(session, 0, RNN_HIDDEN, numbers, most_rows + 1), "batch");
    PAST(rnn_session_set_lengths(session, (int32_t[]){0}, most_rows + 1), "count");
    PAST(rnn_session_set_attention(session, numbers, (1L << 48) + 1), "count");
    PAST(rnn_tensor_create(test_engine(), RNN_TYPE_U8, sizes[2], 2, &tensor), "2^48");
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    rnn_options_destroy(options);
}

/* The rest of the file is a hole, which takes no memory. */
static rnn_status load_file(const void *start, size_t start_size, int64_t size) {
    char path[40];
    const int file = memfd_create("model", 0);
    assert_true(write(file, start, start_size) > 0 && ftruncate(file, size) == 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    const rnn_status status = rnn_model_load(path, NULL, &model);
    close(file);
    return status;
}

TEST(the_sizes_of_a_file) {
    const struct {
        int64_t size;
        char text[8];
    } header = {(16 << 20) + 1, "{\"a\":{"};
    PAST(load_file(&header, sizeof header, 1L << 32), "header's size", "16777216");
    PAST(load_file("\x08\x09\x12\x01x", 5, 1L << 31), "ONNX", "2147483647");

    char *many = non_null(calloc(65536, 20));
    char *end = stpcpy(many, "{\"__metadata__\":{");
    for (int key = 0; key < 65536; key++) end += sprintf(end, "\"%d\":\"\",", key);
    stpcpy(end - 1, "}}");
    PAST(load_raw(many, "", 0, NULL, &model), "metadata keys is 65536");
    free(many);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cap_holds_and_a_model_within_the_limits_can_meet_it),
        cmocka_unit_test(the_sizes_of_a_model),
        cmocka_unit_test(the_sizes_of_a_call),
        cmocka_unit_test(the_sizes_of_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
