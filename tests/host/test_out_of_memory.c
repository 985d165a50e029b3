/* Fails each allocation of each call in turn, in a build without OpenMP. The call must say so,
 * succeed when repeated, and leave neither a leak nor any change in what follows. */
#include "graph.h"
#include "heap.h"
#include "network.h"
#include "pools.h"

#include <limits.h>
#include <unistd.h>

static int64_t next_allocation, first_refused, last_refused;
static uint64_t digest;

/* A call may do without what it was refused, as a stream that reads a quota does. */
static bool must_repeat(rnn_status status, const char *call) {
    const int64_t first_allocation = next_allocation;
    next_allocation = stop_refusing();
    const bool was_refused = first_allocation <= first_refused && first_refused < next_allocation;
    if (status != RNN_OK && !(was_refused && status == RNN_OUT_OF_MEMORY))
        fail_msg("allocation %ld: %s gave %s: %s", first_refused, call, rnn_constant_name(status),
                 rnn_last_error());
    if (was_refused) last_refused = -1;
    return status != RNN_OK;
}
#define TRY(call)                                                                                  \
    do start_refusing(next_allocation, first_refused, last_refused);                               \
    while (must_repeat((call), #call))

static void note(const void *data, size_t size) {
    for (size_t at = 0; at < size; at++) digest = digest * 1000003 + ((const uint8_t *)data)[at];
}

static uint64_t play(void (*scenario)(void), int64_t first, int64_t last) {
    next_allocation = 0;
    first_refused = first;
    last_refused = last;
    digest = 0;
    scenario();
    return digest;
}

/* One allocation alone, and then with all the rest of its call: a clean-up may need memory too. */
static void fail_each_allocation(void (*scenario)(void)) {
    const uint64_t wanted = play(scenario, -1, -1);
    const int64_t count = next_allocation;
    const int64_t blocks = heap_blocks();
    assert_true(count > 0);
    for (int64_t at = 0; at < 2 * count; at++) {
        if (play(scenario, at / 2, at % 2 ? INT64_MAX : at / 2) != wanted)
            fail_msg("allocation %ld of %ld changed a result", at / 2, count);
        if (heap_blocks() != blocks) fail_msg("allocation %ld of %ld leaked", at / 2, count);
    }
}

enum { STEPS = 3, BATCH = 4, INPUTS = 5, UNITS = 6, OUTPUTS = 3, POSITIONS = STEPS * BATCH };
static float numbers[4096];
static float results[4096];
static rnn_engine *engine;
static rnn_model *model; /* of every kind of layer that reads numbers */
static rnn_options *options;
static rnn_plan *plan;
static char path[PATH_MAX];

static rnn_model *build(void) {
    rnn_model *own = NULL;
    TRY(rnn_model_create(INPUTS, &own));
    TRY(rnn_model_add_recurrent(own, RNN_CELL_LSTM, 4, 3, RNN_BIDIRECTIONAL_CONCAT));
    TRY(rnn_model_add_normalization(own, 1e-5));
    TRY(rnn_model_add_recurrent(own, RNN_CELL_AUGRU, UNITS, 0, RNN_FORWARD));
    TRY(rnn_model_add_dense(own, OUTPUTS, RNN_RELU));
    TRY(rnn_model_add_activation(own, RNN_LOG_SOFTMAX));
    TRY(rnn_model_set_layer_option(own, 0, RNN_ALL_DIRECTIONS, RNN_LAYER_CLIP, 2));
    TRY(rnn_model_set_weights(own, 0, 1, RNN_PEEPHOLE_WEIGHTS, RNN_ONNX, numbers, 12));
    TRY(rnn_model_initialize_weights(own, 1));
    TRY(rnn_model_set_metadata(own, "a key of some length", "and a value of some length"));
    TRY(rnn_model_set_call_flags(own, RNN_BATCH_FIRST));
    return own;
}

static void note_model(const rnn_model *own) {
    const int64_t layers = QUERY(rnn_model_query, own, RNN_MODEL_LAYER_COUNT);
    for (int key = RNN_MODEL_INPUT_SIZE; key <= RNN_MODEL_CALL_FLAGS; key++) {
        TRY(rnn_model_query(own, key, &query_result));
        note(&query_result, sizeof query_result);
    }
    for (int layer = 0; layer < layers; layer++) {
        for (int role = RNN_INPUT_WEIGHTS; role <= LAST_ROLE; role++) {
            if (!QUERY(rnn_model_query_weights, own, layer, 0, role, RNN_WEIGHTS_ARE_SET)) continue;
            const int64_t count =
                QUERY(rnn_model_query_weights, own, layer, 0, role, RNN_WEIGHTS_COUNT);
            TRY(rnn_model_get_weights(own, layer, 0, role, RNN_KERAS, results, count));
            note(results, count * sizeof *results);
        }
    }
}

static void run(rnn_session *session, int64_t steps, int64_t batch, int flags) {
    TRY(rnn_session_set_attention(session, numbers, steps * batch));
    TRY(rnn_execute(session, steps, batch, numbers, steps * batch * INPUTS, results,
                    steps * batch * OUTPUTS, flags));
    note(results, steps * batch * OUTPUTS * sizeof *results);
}

static void building(void) {
    rnn_engine *own_engine = NULL;
    rnn_options *own_options = NULL;
    TRY(rnn_engine_create(RNN_ENGINE_CPU, 0, &own_engine));
    TRY(rnn_options_create(&own_options));
    TRY(rnn_options_set(own_options, RNN_OPTION_PRECISION, RNN_INT8));
    rnn_model *own = build();
    note_model(own);
    TRY(rnn_model_set_data_quantization(own, RNN_TYPE_S8, 50, 0));
    TRY(rnn_model_set_weight_scales(own, 3, 0, RNN_INPUT_WEIGHTS, RNN_KERAS, (float[]){99}, 1));
    TRY(rnn_model_get_weight_scales(own, 2, 0, RNN_INPUT_WEIGHTS, RNN_ONNX, results, 3L * UNITS));
    note(results, sizeof(float[3][UNITS]));
    TRY(rnn_model_set_precision(own, RNN_F16));
    note_model(own);
    rnn_model_destroy(own);
    TRY(rnn_model_create(1, &own));
    TRY(rnn_model_add_embedding(own, 3, 4));
    rnn_model_destroy(own);
    rnn_options_destroy(own_options);
    rnn_engine_destroy(own_engine);
}
TEST(building_a_model) { fail_each_allocation(building); }

static void loading(void) {
    rnn_model *own = NULL;
    TRY(rnn_model_load(path, strstr(path, "foreign/state_dict") ? "gru,head" : NULL, &own));
    note_model(own);
    rnn_model_destroy(own);
}
TEST(loading_each_kind_of_file) {
    const char *names[] = {"format-1/static_int8.safetensors", "foreign/state_dict.safetensors",
                           "foreign/graph.onnx"};
    for (int at = 0; at < COUNT(names); at++) {
        snprintf(path, sizeof path, "%s", committed_model(names[at]));
        fail_each_allocation(loading);
    }
}

static void saving(void) {
    TRY(rnn_model_save(model, path));
    FILE *file = non_null(fopen(path, "rb"));
    note(results, fread(results, 1, sizeof results, file));
    fclose(file);
}
TEST(saving_leaves_no_other_file) {
    char directory[] = "/dev/shm/rnn-memory-XXXXXX"; /* where fsync is free */
    snprintf(path, sizeof path, "%s/model", (char *)non_null(mkdtemp(directory)));
    OK(rnn_model_save(model, path));
    fail_each_allocation(saving);
    assert_int_equal(unlink(path) || rmdir(directory), 0);
}

/* A plan has many allocations, so these two take the smallest model that has each kind of kernel.
 */
static rnn_model *small_model;

static void planning(void) {
    rnn_plan *own = NULL;
    TRY(rnn_plan_create(engine, small_model, options, &own));
    note(rnn_plan_describe(own), strlen(rnn_plan_describe(own)));
    rnn_session *session = session_on(own);
    OK(rnn_execute(session, 2, 1, numbers, 2L * INPUTS, results, 2L * UNITS, 0));
    note(results, sizeof(float[2][UNITS]));
    rnn_session_destroy(session);
    rnn_plan_destroy(own);
}
TEST(making_a_plan) {
    const int choices[][3] = {
        {RNN_ISA_PORTABLE, RNN_BF16, 1}, {RNN_ISA_BEST, RNN_INT16, 0}, {RNN_ISA_BEST, RNN_BF16, 0}};
    for (int at = 0; at < COUNT(choices); at++) {
        OK(rnn_options_set(options, RNN_OPTION_MAX_ISA, choices[at][0]));
        OK(rnn_options_set(options, RNN_OPTION_PRECISION, choices[at][1]));
        OK(rnn_options_set(options, RNN_OPTION_TRAINING, choices[at][2]));
        OK(rnn_options_set(options, RNN_OPTION_FORCE_PRECISION, 1));
        fail_each_allocation(planning);
    }
}

static void calibrating(void) {
    rnn_tensor *sample = NULL;
    int32_t type = 0;
    double quantization[2];
    TRY(rnn_tensor_wrap(engine, RNN_TYPE_F32, (int64_t[]){2, 1, INPUTS}, NULL, 3, numbers,
                        COUNT(numbers), &sample));
    TRY(rnn_model_calibrate(small_model, RNN_TYPE_U8, sample));
    TRY(rnn_model_get_data_quantization(small_model, &type, quantization, quantization + 1));
    note(quantization, sizeof quantization);
    TRY(rnn_model_set_precision(small_model, RNN_F32));
    rnn_tensor_destroy(sample);
}
TEST(calibrating_a_model) {
    setenv("RNN_MAX_ISA", "portable", 1);
    fail_each_allocation(calibrating);
    unsetenv("RNN_MAX_ISA");
}

static Pool pool;

static void streaming(void) {
    rnn_session *session = NULL;
    TRY(rnn_session_create(plan, &session));
    TRY(rnn_session_set_thread_pool(session, run_in_turn, &pool, 2));
    TRY(rnn_session_set_state(session, 2, RNN_HIDDEN, numbers, 2L * UNITS));
    run(session, 1, 2, RNN_CONTINUE);
    run(session, STEPS, 2, RNN_CONTINUE);
    TRY(rnn_session_reserve(session, 5, 5));
    run(session, 2, 2, RNN_CONTINUE);
    TRY(rnn_session_reset(session, 7));
    TRY(rnn_session_set_row_state(session, 2, RNN_HIDDEN, 6, numbers, UNITS));
    TRY(rnn_session_set_lengths(session, (int32_t[]){1, 2, 0, 3, 3, 1, 2}, 7));
    run(session, STEPS, 7, RNN_CONTINUE | RNN_USE_LENGTHS);
    run(session, 25, 30, 0);
    TRY(rnn_plan_get_scratch_bytes(plan, 1, 1, &query_result));
    TRY(rnn_session_get_state(session, 2, RNN_HIDDEN, results, 30L * UNITS));
    note(results, sizeof(float[30][UNITS]));
    rnn_session_destroy(session);
}
TEST(running_a_session) {
    plan = create_plan(model, RNN_ISA_BEST, 2);
    fail_each_allocation(streaming);
    assert_true(pool.calls > 0);
    rnn_plan_destroy(plan);
}

static void differentiate(rnn_session *session) {
    const int32_t labels[POSITIONS] = {2, 1};
    rnn_record *record = NULL;
    double loss = 0;
    run(session, STEPS, BATCH, RNN_USE_LENGTHS);
    TRY(rnn_cross_entropy(session, results, 1L * POSITIONS * OUTPUTS, labels, POSITIONS, results,
                          1L * POSITIONS * OUTPUTS, &loss));
    TRY(rnn_session_set_state(session, 2, RNN_FINAL_HIDDEN_GRADIENT, numbers, 1L * BATCH * UNITS));
    TRY(rnn_backward(session, results, 1L * POSITIONS * OUTPUTS, NULL, 0, 0));
    TRY(rnn_session_take_record(session, &record));
    run(session, STEPS + 1, BATCH, RNN_CONTINUE);
    TRY(rnn_mean_squared_error(session, results, (STEPS + 1L) * BATCH * OUTPUTS, numbers,
                               (STEPS + 1L) * BATCH * OUTPUTS, NULL, 0, &loss));
    note(&loss, sizeof loss);
    TRY(rnn_backward_record(session, record, numbers, 1L * POSITIONS * OUTPUTS, results,
                            1L * POSITIONS * INPUTS, RNN_ACCUMULATE));
    TRY(rnn_session_get_attention_gradient(session, results, POSITIONS));
    note(results, sizeof(float[POSITIONS][INPUTS]));
    rnn_record_destroy(record);
}

static void training(void) {
    rnn_session *session = NULL;
    rnn_optimizer *optimizer = NULL;
    const int64_t parameters = QUERY(rnn_plan_query, plan, RNN_PLAN_PARAMETER_COUNT);
    TRY(rnn_plan_set_weights(plan, model));
    TRY(rnn_session_create(plan, &session));
    TRY(rnn_session_set_lengths(session, (int32_t[]){3, 1, 0, 2}, BATCH));
    TRY(rnn_optimizer_create(plan, RNN_ADAMW, &optimizer));
    TRY(rnn_session_set_flat_gradient(session, numbers, parameters));
    TRY(rnn_optimizer_step(optimizer, session));
    differentiate(session);
    TRY(rnn_session_get_gradient(session, 3, 0, RNN_INPUT_WEIGHTS, RNN_KERAS, results,
                                 1L * UNITS * OUTPUTS));
    note(results, sizeof(float[UNITS][OUTPUTS]));
    TRY(rnn_optimizer_step(optimizer, session));
    TRY(rnn_optimizer_get_moments(optimizer, results, 2 * parameters));
    TRY(rnn_optimizer_set_moments(optimizer, results, 2 * parameters));
    note(results, 2 * parameters * sizeof *results);
    rnn_model *trained = build();
    TRY(rnn_plan_get_weights(plan, trained));
    note_model(trained);
    rnn_model_destroy(trained);
    rnn_optimizer_destroy(optimizer);
    rnn_session_destroy(session);
}
TEST(training_a_plan) {
    for (Purpose purpose = TRAINING; purpose <= RECOMPUTING; purpose++) {
        plan = create_plan_for(purpose, model, RNN_ISA_BEST, 1);
        fail_each_allocation(training);
        rnn_plan_destroy(plan);
    }
}

static rnn_tensor *create_tensor(int type, int64_t outer, int64_t middle, int64_t width) {
    const int lacking = outer == NO_AXIS;
    rnn_tensor *tensor = NULL;
    TRY(rnn_tensor_create(engine, type, (int64_t[]){outer, middle, width} + lacking, 3 - lacking,
                          &tensor));
    return tensor;
}

static void passing_tensors(void) {
    rnn_tensor *plain = NULL;
    rnn_tensor *input = create_tensor(RNN_TYPE_F16, STEPS, BATCH, INPUTS);
    rnn_tensor *output = create_tensor(RNN_TYPE_BF16, STEPS, BATCH, OUTPUTS);
    rnn_tensor *state = create_tensor(RNN_TYPE_F16, 1, BATCH, UNITS);
    rnn_tensor *weights = create_tensor(RNN_TYPE_F16, NO_AXIS, UNITS, OUTPUTS);
    rnn_session *session = session_on(plan);
    rnn_model *own = build();
    TRY(rnn_tensor_wrap(engine, RNN_TYPE_F32, (int64_t[]){STEPS, BATCH, INPUTS}, NULL, 3, numbers,
                        COUNT(numbers), &plain));
    TRY(rnn_tensor_copy(plain, input));
    TRY(rnn_session_set_attention(session, numbers, POSITIONS));
    TRY(rnn_session_set_state_tensor(session, 2, RNN_HIDDEN, state));
    TRY(rnn_execute_tensors(session, input, output, RNN_CONTINUE));
    TRY(rnn_session_get_state_tensor(session, 2, RNN_HIDDEN, state));
    TRY(rnn_session_set_state_tensor(session, 2, RNN_FINAL_HIDDEN_GRADIENT, state));
    TRY(rnn_backward_tensors(session, NULL, output, input, 0));
    TRY(rnn_session_get_gradient_tensor(session, 3, 0, RNN_INPUT_WEIGHTS, RNN_KERAS, weights));
    TRY(rnn_model_set_weights_tensor(own, 3, 0, RNN_INPUT_WEIGHTS, RNN_KERAS, weights));
    TRY(rnn_model_get_weights_tensor(own, 3, 0, RNN_INPUT_WEIGHTS, RNN_KERAS, weights));
    note_model(own);
    rnn_tensor *all[] = {input, output, state, weights};
    for (int at = 0; at < COUNT(all); at++) {
        void *data = NULL;
        TRY(rnn_tensor_get_data(all[at], &data));
        note(data, 2 * QUERY(rnn_tensor_query, all[at], RNN_TENSOR_COUNT));
        rnn_tensor_destroy(all[at]);
    }
    rnn_tensor_destroy(plain);
    rnn_model_destroy(own);
    rnn_session_destroy(session);
}
TEST(calls_with_tensors) {
    plan = create_plan_for(TRAINING, model, RNN_ISA_BEST, 1);
    fail_each_allocation(passing_tensors);
    rnn_plan_destroy(plan);
}

/* Its `history` grows with every run, and is carried after a state that does not. */
static rnn_model *build_graph(void) {
    rnn_model *own = NULL;
    TRY(rnn_model_create_graph(&own));
    const struct {
        const char *name;
        Shape shape;
    } inputs[] = {{"x", SHAPE(-1, 1, UNITS)},
                  {"state", SHAPE(1, 1, UNITS)},
                  {"history", SHAPE(-1, 1, UNITS)}},
      constants[] = {{"mixing", SHAPE(UNITS, UNITS)}, {"weights", SHAPE(1, UNITS, UNITS)}};
    const char *outputs[] = {"y", "next_state", "a longer history"};
    for (int at = 0; at < COUNT(inputs); at++) {
        TRY(rnn_model_add_port(own, RNN_INPUT_PORT, inputs[at].name, RNN_TYPE_F32,
                               inputs[at].shape.sizes, 3));
        TRY(rnn_model_add_port(own, RNN_OUTPUT_PORT, outputs[at], RNN_TYPE_F32, NULL, -1));
        if (at) TRY(rnn_model_carry(own, outputs[at], inputs[at].name));
    }
    for (int at = 0; at < COUNT(constants); at++) {
        rnn_tensor *value = wrap_shaped(RNN_TYPE_F32, numbers + at, constants[at].shape);
        TRY(rnn_model_add_constant(own, constants[at].name, value));
        rnn_tensor_destroy(value);
    }
    TRY(rnn_model_add_node(own, "MatMul", "x, mixing", "mixed", NULL));
    TRY(rnn_model_add_node(own, "RNN", "mixed, weights, weights, , , state", ", next_state",
                           "activations=[Softsign]"));
    TRY(rnn_model_add_node(own, "Concat", "history, next_state, mixed", outputs[2], "axis=0"));
    TRY(rnn_model_add_node(own, "ReduceMean", outputs[2], "y", "keepdims=0"));
    return own;
}

static void run_ports(rnn_session *session, int64_t steps, int flags) {
    rnn_tensor *x = wrap_shaped(RNN_TYPE_F32, numbers, SHAPE(steps, 1, UNITS));
    TRY(rnn_session_bind_input(session, "x", x));
    rnn_tensor_destroy(x);
    if (steps == 1) TRY(rnn_session_prepare(session));
    TRY(rnn_session_run(session, flags));
    rnn_tensor *y = NULL;
    void *data = NULL;
    TRY(rnn_session_copy_output(session, "y", &y));
    TRY(rnn_tensor_get_data(y, &data));
    note(data, sizeof(float));
    rnn_tensor_destroy(y);
}

static void building_and_first_running(void) {
    rnn_model *own = build_graph();
    const char *name = NULL;
    TRY(rnn_model_get_port_name(own, RNN_OUTPUT_PORT, 2, &name));
    note(name, strlen(name));
    TRY(rnn_plan_create(engine, own, options, &plan));
    note(rnn_plan_describe(plan), strlen(rnn_plan_describe(plan)));
    rnn_session *session = session_on(plan);
    run_ports(session, 2, 0);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(own);
}
TEST(a_graph_up_to_its_first_result) {
    OK(rnn_options_set(options, RNN_OPTION_PRECISION, RNN_F32));
    OK(rnn_options_set(options, RNN_OPTION_TRAINING, 0));
    fail_each_allocation(building_and_first_running);
}

static void streaming_through_ports(void) {
    rnn_session *session = NULL;
    rnn_tensor *state = wrap_shaped(RNN_TYPE_F32, results, SHAPE(1, 1, UNITS));
    rnn_tensor *history = wrap_shaped(RNN_TYPE_F32, numbers, SHAPE(2, 1, UNITS));
    TRY(rnn_session_create(plan, &session));
    TRY(rnn_session_set_carried(session, "history", history));
    run_ports(session, 1, RNN_CONTINUE);
    run_ports(session, 40, RNN_CONTINUE);
    TRY(rnn_session_get_carried(session, "state", state));
    note(results, sizeof(float[UNITS]));
    run_ports(session, 2, 0);
    rnn_tensor_destroy(state);
    rnn_tensor_destroy(history);
    rnn_session_destroy(session);
}
TEST(carrying_the_states_of_a_graph) {
    last_refused = first_refused = -1;
    rnn_model *own = build_graph();
    plan = create_plan(own, RNN_ISA_BEST, 1);
    fail_each_allocation(streaming_through_ports);
    rnn_plan_destroy(plan);
    rnn_model_destroy(own);
}

static int set_up(void **unused __attribute__((unused))) {
    for (int at = 0; at < COUNT(numbers); at++) numbers[at] = random_between(0, 1);
    last_refused = first_refused = -1;
    model = build();
    return rnn_engine_create(RNN_ENGINE_CPU, 0, &engine) || rnn_options_create(&options) ||
           rnn_model_create(INPUTS, &small_model) ||
           rnn_model_add_recurrent(small_model, RNN_CELL_VANILLA, UNITS, 0, RNN_FORWARD) ||
           rnn_model_initialize_weights(small_model, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(building_a_model),
        cmocka_unit_test(loading_each_kind_of_file),
        cmocka_unit_test(saving_leaves_no_other_file),
        cmocka_unit_test(making_a_plan),
        cmocka_unit_test(calibrating_a_model),
        cmocka_unit_test(running_a_session),
        cmocka_unit_test(training_a_plan),
        cmocka_unit_test(calls_with_tensors),
        cmocka_unit_test(a_graph_up_to_its_first_result),
        cmocka_unit_test(carrying_the_states_of_a_graph),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}
