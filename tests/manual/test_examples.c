/* The manual's C examples, each among the variables that it takes for granted. They check no
 * status, but a refused call would leave its message. */
#include "graph.h"
#include "pools.h"
#include "trial.h"

#include <unistd.h>

enum { STEPS = 20, BATCH = 4, INPUTS = 40, CLASSES = 10, POSITIONS = STEPS * BATCH };
static const int64_t steps = STEPS, batch = BATCH;
static const int64_t x_count = (int64_t)POSITIONS * INPUTS, y_count = (int64_t)POSITIONS * CLASSES;
static const char *const path = "model.safetensors";

static Network network = {.inputs = INPUTS};
static float x[POSITIONS * INPUTS], y[POSITIONS * CLASSES];
static float *wanted; /* that file's output for x */

static rnn_engine *engine;
static rnn_model *model;
static rnn_options *options;
static rnn_plan *plan;
static rnn_session *session;

static int start(void **unused __attribute__((unused))) {
    for (int at = 0; at < COUNT(x); at++) x[at] = (float)(random_below(65536) - 32768) / 32768;
    add_recurrent(&network, RNN_CELL_LSTM, 64, 0, RNN_FORWARD);
    add_dense(&network, CLASSES, RNN_IDENTITY);
    rnn_model *saved = build_model(&network);
    rnn_session *own = create_session(saved, RNN_ISA_BEST, 1);
    wanted = run_network(&network, own, STEPS, BATCH, x, NULL, 0);
    rnn_session_destroy(own);
    OK(rnn_model_save(saved, path));
    rnn_model_destroy(saved);
    return 0;
}

static void load(void) {
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    OK(rnn_model_load(path, NULL, &model));
    OK(rnn_options_create(&options));
}

static void open_session(void) {
    OK(rnn_plan_create(engine, model, options, &plan));
    session = session_on(plan);
}

static int finish_example(void **unused __attribute__((unused))) {
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_options_destroy(options);
    rnn_model_destroy(model);
    rnn_engine_destroy(engine);
    engine = NULL, model = NULL, options = NULL, plan = NULL, session = NULL;
    memset(y, 0, sizeof y);
    assert_string_equal(rnn_last_error(), "");
    return 0;
}

TEST(the_readme_runs_a_file) {
    const float *input = x;
    float *output = y;
    const int64_t input_count = x_count, output_count = y_count;
#include "README_1.inc"
    assert_memory_equal(y, wanted, sizeof y);
}

TEST(forecasting) {
    load();
    OK(rnn_model_set_call_flags(model, RNN_BATCH_FIRST | RNN_LAST_STEP));
    open_session();
    const int64_t window = 1, columns = INPUTS, targets = CLASSES;
    const float *last_values = x;
    float *next = y;
#include "forecasting_1.inc"
    assert_memory_equal(y, wanted, CLASSES * sizeof *y);
}

TEST(generating) {
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    OK(rnn_model_load(committed_model("format-2/writer.safetensors"), NULL, &model));
    open_session();
    const int32_t prompt[] = {1, 2}, stop_token = -1;
    const int64_t prompt_count = COUNT(prompt), seed = 1;
    int32_t tokens[100];
    float log_probabilities[2];
    int64_t count = 0;
#include "generating_1.inc"
    assert_int_equal(count, 100);
#include "generating_2.inc"
    assert_true(log_probabilities[1] <= log_probabilities[0] && log_probabilities[0] < 0);
    assert_memory_not_equal(tokens, tokens + 50, 50 * sizeof *tokens);
}

/* What is decoded has the loss that decoding says. */
TEST(labelling) {
    enum { TRANSITIONS = (CLASSES + 2) * CLASSES };
    static float dy[COUNT(y)], transitions[TRANSITIONS], transition_gradient[TRANSITIONS];
    const int64_t classes = CLASSES, most_labels = STEPS, beam_width = 4,
                  transition_count = TRANSITIONS;
    const int32_t lengths[BATCH] = {1}, blank = 0;
    int32_t found[POSITIONS], labels[POSITIONS], tags[POSITIONS] = {3};
    float log_probabilities[BATCH];
    double loss = 0;
    memset(labels, -1, sizeof labels);
    labels[0] = 3;
    y[3] = 2;
#include "labelling_1.inc"
    assert_memory_equal(found, labels, sizeof found);
    assert_close("CTC", log_probabilities, (double[]){-loss * BATCH}, 1);
#include "labelling_2.inc"
    assert_int_equal(found[0], 3);
    assert_close("CRF", log_probabilities, (double[]){-loss * BATCH}, 1);
}

TEST(running_a_file) {
#include "c-api_1.inc"
    assert_memory_equal(y, wanted, sizeof y);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    rnn_engine_destroy(engine);
}

TEST(building_a_model) {
    static const float kernel[2][40 * 512], recurrent[2][128 * 512], bias[2][512], head[256 * 10];
#include "c-api_2.inc"
    session = create_session(model, RNN_ISA_BEST, 1);
    OK(rnn_execute(session, steps, batch, x, x_count, y, y_count, 0));
    assert_float_equal(y[0], 0.1, 1e-6);
}

static void my_parallel_for(void *pool, int32_t count, rnn_task_function task, void *argument) {
    run_side_by_side(pool, count, task, argument);
}

TEST(the_callers_pool_and_scratch) {
    Pool own = {.threads = 4};
    void *my_pool = &own;
    load();
    OK(rnn_options_set(options, RNN_OPTION_THREADS, 4));
    open_session();
#include "c-api_3.inc"
    OK(rnn_execute(session, steps, batch, x, x_count, y, y_count, 0));
    assert_memory_equal(y, wanted, sizeof y);
    assert_int_equal(own.calls, 1);
    free(scratch);
}

TEST(a_frame_at_a_time) {
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    OK(rnn_model_create_graph(&model));
    OK(rnn_model_add_port(model, RNN_INPUT_PORT, "input", RNN_TYPE_F32, NULL, -1));
    OK(rnn_model_add_port(model, RNN_INPUT_PORT, "state", RNN_TYPE_F32, (int64_t[]){1, 1}, 2));
    OK(rnn_model_add_node(model, "ReduceMax", "input", "loudest", NULL));
    OK(rnn_model_add_node(model, "Add", "loudest,state", "stateN", NULL));
    OK(rnn_model_add_node(model, "Neg", "stateN", "output", NULL));
    OK(rnn_model_add_port(model, RNN_OUTPUT_PORT, "output", RNN_TYPE_F32, NULL, -1));
    OK(rnn_model_add_port(model, RNN_OUTPUT_PORT, "stateN", RNN_TYPE_F32, NULL, -1));
    OK(rnn_model_save(model, "detector.onnx"));
    rnn_model_destroy(model);
    const int64_t frame_count = 3;
    float frames[3 * 512] = {[7] = 1, [512] = 20, [1535] = 300};
#include "ports_1.inc"
    assert_true(speech == -321);
    rnn_tensor_destroy(input);
    rnn_tensor_destroy(output);
    assert_int_equal(unlink("detector.onnx"), 0);
}

TEST(a_graph_by_hand) {
    float kernel[48] = {[1] = 1}; /* the first unit takes the first channel, one step late */
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
#include "ports_2.inc"
    rnn_tensor_destroy(weights);
    open_session();
    rnn_tensor *input = wrap(RNN_TYPE_F32, (float[]){4, -6, 9, 1, 1, 1}, 1, 2, 3);
    rnn_tensor *output = wrap(RNN_TYPE_F32, y, 1, 8, 3);
    OK(rnn_session_bind_input(session, "x", input));
    OK(rnn_session_bind_output(session, "y", output));
    OK(rnn_session_run(session, 0));
    assert_true(y[0] == 0 && y[1] == 4 && y[2] == -3);
    rnn_tensor_destroy(input);
    rnn_tensor_destroy(output);
}

TEST(a_model_between_spectra) {
    enum { SAMPLES = 1024 };
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    rnn_model *denoiser = NULL; /* this one lets all through */
    OK(rnn_model_create_graph(&denoiser));
    OK(rnn_model_add_port(denoiser, RNN_INPUT_PORT, "mix", RNN_TYPE_F32, NULL, -1));
    OK(rnn_model_add_port(denoiser, RNN_OUTPUT_PORT, "mix", RNN_TYPE_F32, NULL, -1));
#include "ports_3.inc"
    rnn_model_destroy(denoiser);
    open_session();
    float *noisy = random_floats(SAMPLES, 1);
    float clean[SAMPLES];
    rnn_tensor *input = wrap(RNN_TYPE_F32, noisy, NO_AXIS, 1, SAMPLES);
    rnn_tensor *output = wrap(RNN_TYPE_F32, clean, NO_AXIS, 1, SAMPLES);
    OK(rnn_session_bind_input(session, "noisy", input));
    OK(rnn_session_bind_output(session, "clean", output));
    OK(rnn_session_run(session, 0));
    assert_true(decibels(clean + 256, noisy + 256, SAMPLES - 512) > 120);
    rnn_tensor_destroy(input);
    rnn_tensor_destroy(output);
    free(noisy);
}

TEST(a_narrow_precision) {
    load();
#include "precisions_1.inc"
    OK(rnn_options_set(options, RNN_OPTION_FORCE_PRECISION, 1));
    open_session();
    OK(rnn_execute(session, steps, batch, x, x_count, y, y_count, 0));
    assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_PRECISION), RNN_INT16);
    assert_true(decibels(y, wanted, y_count) > 70);
}

TEST(samples_in_a_tensor) {
    const int64_t width = INPUTS;
    int16_t samples[COUNT(x)];
    for (int at = 0; at < COUNT(x); at++) samples[at] = (int16_t)(x[at] * 32768);
    rnn_tensor *input = NULL;
    rnn_tensor *output = wrap(RNN_TYPE_F32, y, STEPS, BATCH, CLASSES);
    load();
    open_session();
#include "precisions_2.inc"
    assert_memory_equal(y, wanted, sizeof y);
    rnn_tensor_destroy(input);
    rnn_tensor_destroy(output);
}

/* The mean of each sample and the one before stands in for the amplifier. */
TEST(an_audio_callback) {
    load();
    rnn_model_destroy(model);
    model = create_graph();
    add_input(model, "audio", RNN_TYPE_F32, SHAPE(-1, 1, -1));
    add_output(model, "mean", RNN_TYPE_F32, ANY_SHAPE);
    OK(rnn_model_add_node(model, "AveragePool", "audio", "mean", "kernel_shape=[2], pads=[1, 0]"));
#include "streaming_1.inc"
    float block[] = {2, 4, 8};
    const int64_t count = COUNT(block);
#include "streaming_2.inc"
    assert_memory_equal(block, ((float[]){2, 3, 6}), sizeof block);

    rnn_session *other = session_on(plan);
    int64_t size = 0;
#include "streaming_3.inc"
    OK(rnn_execute(other, 1, 1, block, 1, block, 1, RNN_CONTINUE));
    assert_true(block[0] == 5);
    rnn_session_destroy(other);
}

/* A step's label is the sign of its first number. */
static bool next_batch(const float *input, int32_t *labels) {
    static int batches;
    for (int64_t at = 0; at < POSITIONS; at++) labels[at] = input[at * INPUTS] > 0;
    return batches++ < 40;
}

TEST(training) {
    const int64_t seed = 1;
    int32_t labels[POSITIONS];
    float dy[COUNT(y)];
    double loss = INFINITY;
    rnn_optimizer *optimizer = NULL;
    load();
#include "training_1.inc"
    assert_true(loss < log(CLASSES) / 2);
    assert_int_equal(unlink("trained.safetensors"), 0);
    rnn_optimizer_destroy(optimizer);
}

/* The target is twice the input, and 1 more. */
static bool next_pair(float *input, float *target) {
    static int pairs;
    for (int at = 0; at < 4; at++) target[at] = 2 * (input[at] = random_between(-1, 1)) + 1;
    return pairs++ < 100;
}

TEST(training_a_graph) {
    const int64_t count = 4;
    float target[4];
    float dy[4];
    double loss = INFINITY;
    rnn_optimizer *optimizer = NULL;
    rnn_tensor *input = wrap_shaped(RNN_TYPE_F32, x, SHAPE(4));
    rnn_tensor *output = wrap_shaped(RNN_TYPE_F32, y, SHAPE(4));
    rnn_tensor *gradient = wrap_shaped(RNN_TYPE_F32, dy, SHAPE(4));
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    OK(rnn_options_create(&options));
    model = create_graph();
    add_input(model, "x", RNN_TYPE_F32, SHAPE(4));
    add_constant(model, "scale", RNN_TYPE_F32, (float[]){1.95F}, SHAPE(1));
    add_constant(model, "bias", RNN_TYPE_F32, (float[]){1}, SHAPE(1));
    OK(rnn_model_add_node(model, "Mul", "x,scale", "scaled", NULL));
    OK(rnn_model_add_node(model, "Add", "scaled,bias", "y", NULL));
    add_output(model, "y", RNN_TYPE_F32, SHAPE(4));
#include "training_2.inc"
    rnn_tensor *first = wrap_shaped(RNN_TYPE_F32, dy, SHAPE(1));
    OK(rnn_model_get_named_weights(model, "scale", first));
    assert_float_equal(dy[0], 2, 0.01);
    OK(rnn_model_get_named_weights(model, "bias", first));
    assert_true(dy[0] == 1 && loss < 1e-4);
    rnn_tensor_destroy(first);
    rnn_tensor_destroy(input);
    rnn_tensor_destroy(output);
    rnn_tensor_destroy(gradient);
    rnn_optimizer_destroy(optimizer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_readme_runs_a_file, finish_example),
        cmocka_unit_test_teardown(forecasting, finish_example),
        cmocka_unit_test_teardown(generating, finish_example),
        cmocka_unit_test_teardown(labelling, finish_example),
        cmocka_unit_test_teardown(running_a_file, finish_example),
        cmocka_unit_test_teardown(building_a_model, finish_example),
        cmocka_unit_test_teardown(the_callers_pool_and_scratch, finish_example),
        cmocka_unit_test_teardown(a_frame_at_a_time, finish_example),
        cmocka_unit_test_teardown(a_graph_by_hand, finish_example),
        cmocka_unit_test_teardown(a_model_between_spectra, finish_example),
        cmocka_unit_test_teardown(a_narrow_precision, finish_example),
        cmocka_unit_test_teardown(samples_in_a_tensor, finish_example),
        cmocka_unit_test_teardown(an_audio_callback, finish_example),
        cmocka_unit_test_teardown(training, finish_example),
        cmocka_unit_test_teardown(training_a_graph, finish_example),
    };
    char directory[] = TEMPORARY_FOLDER "rnn-manual-XXXXXX";
    if (!mkdtemp(directory) || chdir(directory)) return 1;
    const int failures = cmocka_run_group_tests(tests, start, NULL);
    return unlink(path) || chdir("..") || rmdir(directory) || failures;
}
