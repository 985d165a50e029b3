/* A process that runs for months must not grow, nor a model take more room than it needs. */
#include "heap.h"
#include "network.h"

#include <dirent.h>
#include <malloc.h>
#include <unistd.h>

enum { INPUTS = 4, UNITS = 8, MOST_POSITIONS = 12 };
static rnn_model *model;
static float input[MOST_POSITIONS * INPUTS];
static float output[MOST_POSITIONS * UNITS];

typedef struct {
    int64_t blocks, mapped_pages, open_files;
} Footprint;

/* Generated code is mapped beside the heap. */
static Footprint footprint(void) {
    Footprint now = {heap_blocks(), 0, 0};
    char line[100] = "";
    FILE *sizes = non_null(fopen("/proc/self/statm", "r"));
    now.mapped_pages = strtol(non_null(fgets(line, sizeof line, sizes)), NULL, 10);
    fclose(sizes);
    DIR *files = non_null(opendir("/proc/self/fd"));
    while (readdir(files)) now.open_files++;
    closedir(files);
    return now;
}

/* The heap may be cut up a little differently, but not by as much as a byte for each round. */
static void assert_no_growth(void (*round)(int number), int rounds) {
    for (int number = 0; number < 100; number++) round(number);
    const Footprint before = footprint();
    const int64_t bytes = heap_bytes();
    for (int number = 0; number < rounds; number++) round(number);
    const Footprint after = footprint();
    assert_int_equal(after.blocks, before.blocks);
    assert_true(heap_bytes() < bytes + 1000);
    assert_true(after.mapped_pages <= before.mapped_pages + 64);
    assert_int_equal(after.open_files, before.open_files);
}

static rnn_session *session;

static void call(int number) {
    const int64_t steps = 1 + number % 4;
    const int64_t batch = 1 + number % 3;
    const int64_t positions = steps * batch;
    const bool is_wrong = number % 50 == 7;
    expect_status(rnn_execute(session, steps, batch, input, positions * INPUTS, output,
                              positions * UNITS - is_wrong, 0),
                  is_wrong ? RNN_INVALID_ARGUMENT : RNN_OK, NULL, __FILE__, __LINE__);
}

TEST(a_million_calls) {
    session = create_session(model, RNN_ISA_BEST, 0);
    assert_no_growth(call, 1000000);
    rnn_session_destroy(session);
}

static void cycle(int number) {
    rnn_engine *engine = NULL;
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    rnn_optimizer *optimizer = NULL;
    const bool trains = number % 10 == 0;
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    OK(rnn_options_create(&options));
    OK(rnn_options_set(options, RNN_OPTION_TRAINING, trains));
    OK(rnn_plan_create(engine, model, options, &plan));
    session = session_on(plan);
    call(0);
    if (trains) {
        OK(rnn_optimizer_create(plan, RNN_ADAMW, &optimizer));
        OK(rnn_backward(session, output, UNITS, NULL, 0, 0));
        OK(rnn_optimizer_step(optimizer, session));
    }
    rnn_engine_destroy(engine);
    rnn_options_destroy(options);
    rnn_plan_destroy(plan);
    rnn_optimizer_destroy(optimizer);
    rnn_session_destroy(session);
}

TEST(ten_thousand_cycles_of_create_and_destroy) { assert_no_growth(cycle, 10000); }

TEST(loading_and_planning_hold_the_weights_once_and_the_plan) {
    char path[] = "/tmp/rnn-growth-XXXXXX";
    close(mkstemp(path));
    Network network = {.inputs = 700};
    add_recurrent(&network, RNN_CELL_LSTM, 512, 0, RNN_FORWARD);
    for (int precision = RNN_F32; precision <= RNN_STATIC_INT8; precision++) {
        rnn_model *large = build_model_in(precision, &network);
        OK(rnn_model_save(large, path));
        rnn_model_destroy(large);

        const int64_t before = heap_bytes();
        take_heap_peak();
        OK(rnn_model_load(path, NULL, &large));
        rnn_plan *plan = create_plan(large, RNN_ISA_BEST, 1);
        const int64_t weights = QUERY(rnn_model_query, large, RNN_MODEL_PARAMETER_COUNT) * 4;
        const int64_t allowed = weights + QUERY(rnn_plan_query, plan, RNN_PLAN_BYTES);
        assert_in_range(take_heap_peak() - before, weights, allowed + weights / 10);
        rnn_plan_destroy(plan);
        rnn_model_destroy(large);
    }
    free_network(&network);
    unlink(path);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_million_calls),
        cmocka_unit_test(ten_thousand_cycles_of_create_and_destroy),
        cmocka_unit_test(loading_and_planning_hold_the_weights_once_and_the_plan),
    };
    mallopt(M_TRIM_THRESHOLD, INT32_MAX); /* or the heap's end would come and go */
    return rnn_model_create(INPUTS, &model) ||
           rnn_model_add_recurrent(model, RNN_CELL_VANILLA, UNITS, 0, RNN_FORWARD) ||
           rnn_model_initialize_weights(model, 1) || cmocka_run_group_tests(tests, NULL, NULL);
}
