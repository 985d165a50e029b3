/* Tensors on the device, and the calls of rnn_c_opencl.h, on a context of the test's own. */
#include "trial.h"

#include <pthread.h>
#include <rnn_c_opencl.h>
#include <signal.h>

enum { STEPS = 5, BATCH = 3, INPUTS = 4, OUTPUTS = 12, POSITIONS = STEPS * BATCH };

static cl_context context;
static cl_device_id device;
static cl_command_queue queue;
static rnn_engine *engine;
static Network network = {.inputs = INPUTS};
static rnn_model *model;
static rnn_plan *plan;

static int start(void **unused __attribute__((unused))) {
    OK(rnn_opencl_engine_get_device(test_engine(), &device));
    context = non_null(clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
    queue = non_null(clCreateCommandQueue(context, device, 0, NULL));
    OK(rnn_opencl_engine_create(context, device, &engine));
    use_engine(engine);
    add_recurrent(&network, RNN_CELL_LSTM, OUTPUTS / 2, 0, RNN_BIDIRECTIONAL_CONCAT);
    model = build_model(&network);
    plan = create_plan_for(TRAINING, model, RNN_ISA_BEST, 1);
    return 0;
}

/* The library's handles outlive the caller's own references. */
static int finish(void **unused __attribute__((unused))) {
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    rnn_engine_destroy(engine);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
    free_network(&network);
    return 0;
}

static cl_mem buffer_with(void *bytes, size_t size) {
    return non_null(clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, bytes, NULL));
}

/* One type and layout, with gaps and an offset, both on the device and on the host. */
typedef struct {
    rnn_tensor *on_device, *on_host;
    cl_mem buffer;
    float *memory;
    size_t bytes;
} Twins;

static Twins create_twins(int type, const int64_t *shape, int rank, bool dense) {
    enum { OFFSET = 3 };
    int64_t strides[3];
    int64_t extent = 1;
    for (int taken = 0, first = dense ? rank - 1 : random_below(rank); taken < rank; taken++) {
        const int axis = (first + rank - taken) % rank;
        strides[axis] = extent + (dense ? 0 : random_below(2));
        extent = strides[axis] * shape[axis];
    }
    const int64_t element = type == RNN_TYPE_F32                         ? 4
                            : type == RNN_TYPE_U8 || type == RNN_TYPE_S8 ? 1
                                                                         : 2;
    Twins twins = {.memory = random_floats(OFFSET + extent, 1),
                   .bytes = (OFFSET + extent) * sizeof(float)};
    OK(rnn_tensor_wrap(engine, type, shape, strides, rank, (char *)twins.memory + OFFSET * element,
                       extent, &twins.on_host));
    if (type >= RNN_TYPE_U8) OK(rnn_tensor_set_quantization(twins.on_host, 100, 20));
    float *values = random_floats(extent, 1);
    rnn_tensor *plain = NULL;
    OK(rnn_tensor_wrap(engine, RNN_TYPE_F32, shape, NULL, rank, values, extent, &plain));
    OK(rnn_tensor_copy(plain, twins.on_host));
    rnn_tensor_destroy(plain);
    free(values);

    twins.buffer = buffer_with(twins.memory, twins.bytes);
    OK(rnn_opencl_tensor_wrap(engine, type, shape, strides, rank, twins.buffer, OFFSET,
                              &twins.on_device));
    if (type >= RNN_TYPE_U8) OK(rnn_tensor_set_quantization(twins.on_device, 100, 20));
    return twins;
}

static Twins random_twins(const int64_t *shape, int rank) {
    const bool plain = random_below(3) == 0;
    return create_twins(RNN_TYPE_F32 + (plain ? 0 : random_below(6)), shape, rank, plain);
}

/* They must hold the same bytes, gaps and all. Frees them. */
static void check_twins(Twins twins) {
    void *got = non_null(malloc(twins.bytes));
    assert_int_equal(
        clEnqueueReadBuffer(queue, twins.buffer, CL_TRUE, 0, twins.bytes, got, 0, NULL, NULL),
        CL_SUCCESS);
    assert_memory_equal(got, twins.memory, twins.bytes);
    free(got);
    clReleaseMemObject(twins.buffer);
    rnn_tensor_destroy(twins.on_device);
    rnn_tensor_destroy(twins.on_host);
    free(twins.memory);
}

TEST(copies_to_from_and_within_the_device_give_the_hosts_bytes) {
    for (int round = 0; round < 150; round++) {
        const int64_t shape[] = {1 + random_below(4), 1 + random_below(4), 1 + random_below(300)};
        const int rank = 1 + random_below(3);
        const Twins from = random_twins(shape + 3 - rank, rank);
        const Twins to = random_twins(shape + 3 - rank, rank);
        OK(rnn_tensor_copy(round % 2 ? from.on_device : from.on_host, to.on_device));
        OK(rnn_tensor_copy(round % 2 ? from.on_host : from.on_device, to.on_host));
        check_twins(to);
        check_twins(from);
    }
}

static void train_on(rnn_session *session, int flags, rnn_tensor *const tensors[6]) {
    OK(rnn_session_reset(session, 0));
    OK(rnn_session_set_lengths(session, (int32_t[]){2, 0, STEPS}, BATCH));
    OK(rnn_session_set_state_tensor(session, 0, RNN_HIDDEN, tensors[0]));
    OK(rnn_execute_tensors(session, tensors[1], tensors[2], flags));
    OK(rnn_session_get_state_tensor(session, 0, RNN_CELL, tensors[0]));
    if (flags & RNN_NO_RECORD) return;
    OK(rnn_session_set_state_tensor(session, 0, RNN_FINAL_CELL_GRADIENT, tensors[0]));
    OK(rnn_backward_tensors(session, NULL, tensors[2], tensors[3], 0));
    OK(rnn_session_get_state_tensor(session, 0, RNN_INITIAL_HIDDEN_GRADIENT, tensors[4]));
    OK(rnn_session_get_gradient_tensor(session, 0, 1, RNN_INPUT_WEIGHTS, RNN_KERAS, tensors[5]));
}

TEST(calls_on_device_tensors_give_what_host_ones_do) {
    rnn_session *session = session_on(plan);
    for (int round = 0; round < 96; round++) {
        const int flags =
            RNN_CONTINUE | round % 12 * RNN_BATCH_FIRST | (round / 12 % 2 ? RNN_NO_RECORD : 0);
        const int64_t outer = flags & RNN_BATCH_FIRST ? BATCH : STEPS;
        const int64_t inputs[] = {outer, POSITIONS / outer, INPUTS};
        const int64_t states[] = {2, BATCH, OUTPUTS / 2};
        const Twins all[] = {random_twins(states, 3),
                             random_twins(inputs, 3),
                             flags & (RNN_LAST_STEP | RNN_FINAL_STATE)
                                 ? random_twins((int64_t[]){BATCH, OUTPUTS}, 2)
                                 : random_twins((int64_t[]){outer, POSITIONS / outer, OUTPUTS}, 3),
                             random_twins(inputs, 3),
                             random_twins(states, 3),
                             random_twins((int64_t[]){INPUTS, 2L * OUTPUTS}, 2)};
        rnn_tensor *tensors[2][COUNT(all)];
        for (int at = 0; at < COUNT(all); at++)
            tensors[0][at] = all[at].on_device, tensors[1][at] = all[at].on_host;
        for (int place = 0; place < 2; place++) train_on(session, flags, tensors[place]);
        for (int at = 0; at < COUNT(all); at++) check_twins(all[at]);
    }
    rnn_session_destroy(session);
}

/* A call that waited would never return, since only this thread can open the gate. */
TEST(calls_with_events_wait_for_them_on_the_device_alone) {
    const Twins input = create_twins(RNN_TYPE_F32, (int64_t[]){STEPS, BATCH, INPUTS}, 3, true);
    const Twins output = create_twins(RNN_TYPE_F32, (int64_t[]){STEPS, BATCH, OUTPUTS}, 3, true);
    rnn_session *session = NULL;
    cl_command_queue own = NULL;
    OK(rnn_opencl_session_create(plan, queue, &session));
    OK(rnn_opencl_session_get_queue(session, &own));
    assert_ptr_equal(own, queue);
    rnn_session *other = session_on(plan);
    OK(rnn_session_set_lengths(session, (int32_t[]){2, 0, STEPS}, BATCH));

    cl_event events[3] = {non_null(clCreateUserEvent(context, NULL))};
    rnn_record *record = NULL;
    OK(rnn_opencl_execute(session, input.on_device, output.on_device, RNN_USE_LENGTHS, events, 1,
                          &events[1]));
    OK(rnn_session_take_record(session, &record));
    OK(rnn_opencl_backward(other, record, output.on_device, input.on_device, 0, events + 1, 1,
                           &events[2]));
    rnn_record_destroy(record);
    cl_int status = CL_COMPLETE;
    clGetEventInfo(events[2], CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    assert_true(status > CL_COMPLETE);
    clSetUserEventStatus(events[0], CL_COMPLETE);
    assert_int_equal(clWaitForEvents(1, &events[2]), CL_SUCCESS);

    OK(rnn_execute_tensors(session, input.on_host, output.on_host, RNN_USE_LENGTHS));
    OK(rnn_backward_tensors(session, NULL, output.on_host, input.on_host, 0));
    check_twins(output);
    check_twins(input);
    for (int at = 0; at < COUNT(events); at++) clReleaseEvent(events[at]);
    rnn_session_destroy(other);
    rnn_session_destroy(session);
}

TEST(token_ids_on_the_device_are_read_there_and_a_wrong_one_spoils_its_row) {
    Network table = {.inputs = 1};
    const float *rows = WEIGHTS(add_embedding(&table, 3, 1)->sides, RNN_EMBEDDING_WEIGHTS);
    Trial trial = start_trial(&table, RNN_ISA_BEST, 1);
    cl_mem buffer = buffer_with((int32_t[]){9, 2, 0, 3, 1}, 5 * sizeof(int32_t));
    rnn_tensor *ids = NULL;
    OK(rnn_opencl_tensor_wrap(engine, RNN_TYPE_S32, (int64_t[]){2, 2}, NULL, 2, buffer, 1, &ids));
    float got[4];
    rnn_tensor *output = wrap(RNN_TYPE_F32, got, 2, 2, 1);
    for (int flags = 0; flags <= RNN_BATCH_FIRST; flags += RNN_BATCH_FIRST) {
        OK(rnn_execute_tensors(trial.session, ids, output, flags));
        assert_true(got[0] == rows[2] && got[1] == rows[0] && isnan(got[2]) && got[3] == rows[1]);
    }
    rnn_tensor_destroy(output);
    rnn_tensor_destroy(ids);
    clReleaseMemObject(buffer);
    end_trial(&trial);
    free_network(&table);
}

static float shared_input[POSITIONS * INPUTS];

static void *keep_running(void *wanted) {
    rnn_session *session = NULL;
    bool right = rnn_session_create(plan, &session) == RNN_OK;
    for (int round = 0; round < 50 && right; round++) {
        float got[POSITIONS * OUTPUTS];
        right = rnn_execute(session, STEPS, BATCH, shared_input, COUNT(shared_input), got,
                            COUNT(got), 0) == RNN_OK;
        for (int at = 0; right && at < COUNT(got); at++) right = got[at] == ((float *)wanted)[at];
    }
    rnn_session_destroy(session);
    return right ? wanted : NULL;
}

TEST(sessions_on_one_plan_run_side_by_side) {
    for (int at = 0; at < COUNT(shared_input); at++) shared_input[at] = random_between(-1, 1);
    rnn_session *session = session_on(plan);
    float *wanted = run_network(&network, session, STEPS, BATCH, shared_input, NULL, 0);
    pthread_t threads[4];
    for (int at = 0; at < COUNT(threads); at++)
        pthread_create(&threads[at], NULL, keep_running, wanted);
    for (int at = 0; at < COUNT(threads); at++) {
        void *result = NULL;
        pthread_join(threads[at], &result);
        assert_ptr_equal(result, wanted);
    }
    free(wanted);
    rnn_session_destroy(session);
}

TEST(what_is_past_the_devices_limits_is_refused_and_the_session_goes_on) {
    Trial trial = start_trial(&network, RNN_ISA_BEST, 1);
    rnn_tensor *tensor = NULL;
    check_call(&trial, 2, 2, 0, NULL);
    REFUSED(rnn_session_reserve(trial.session, 1 << 20, 1 << 10), RNN_LIMIT_EXCEEDED,
            "on this device");
    REFUSED(rnn_tensor_create(engine, RNN_TYPE_U8, (int64_t[]){1L << 31}, 1, &tensor),
            RNN_LIMIT_EXCEEDED, "on this device");
    check_call(&trial, 2, 2, RNN_CONTINUE, NULL);
    end_trial(&trial);
}

TEST(objects_that_do_not_belong_together_are_refused) {
    const int64_t shape[] = {1, 1, INPUTS};
    rnn_tensor *input = NULL;
    rnn_tensor *output = NULL;
    rnn_tensor *host = wrap(RNN_TYPE_F32, (float[OUTPUTS]){0}, 1, 1, OUTPUTS);
    rnn_session *session = NULL;
    cl_command_queue unordered =
        clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    if (unordered)
        REFUSED(rnn_opencl_session_create(plan, unordered, &session), RNN_INVALID_ARGUMENT,
                "out of order");
    if (unordered) clReleaseCommandQueue(unordered);
    REFUSED(rnn_opencl_session_create(plan, NULL, &session), RNN_INVALID_ARGUMENT, "queue is NULL");

    cl_mem whole = buffer_with((float[OUTPUTS]){0}, OUTPUTS * sizeof(float));
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){0, INPUTS * sizeof(float)}, NULL);
    REFUSED(rnn_opencl_tensor_wrap(engine, RNN_TYPE_F32, shape, NULL, 3, part, 1, &input),
            RNN_INVALID_ARGUMENT, "offset is 1", "has 4");
    OK(rnn_opencl_tensor_wrap(engine, RNN_TYPE_F32, shape, NULL, 3, part, 0, &input));
    OK(rnn_opencl_tensor_wrap(engine, RNN_TYPE_F32, (int64_t[]){1, 1, OUTPUTS}, NULL, 3, whole, 0,
                              &output));
    cl_mem held = NULL;
    OK(rnn_opencl_tensor_get_buffer(input, &held, &query_result));
    assert_true(held == part && query_result == 0);
    REFUSED(rnn_tensor_get_data(input, &(void *){NULL}), RNN_INVALID_STATE, "rnn_tensor_copy");
    session = session_on(plan);
    cl_event done = (cl_event)whole;
    REFUSED(rnn_opencl_execute(session, input, output, 0, NULL, 0, &done), RNN_INVALID_ARGUMENT,
            "overlaps");
    assert_null(done);
    REFUSED(rnn_opencl_execute(session, input, host, 0, NULL, 0, NULL), RNN_INVALID_ARGUMENT,
            "output is in the host's memory");
    REFUSED(rnn_opencl_execute(session, input, output, 0, &done, 1, NULL), RNN_INVALID_ARGUMENT,
            "wait[0]");
    rnn_session_destroy(session);

    for (int kind = RNN_ENGINE_CPU; kind <= RNN_ENGINE_OPENCL; kind++) {
        rnn_engine *other = NULL;
        rnn_tensor *none = NULL;
        OK(rnn_engine_create(kind, kind == RNN_ENGINE_CPU ? 0 : test_device(), &other));
        REFUSED(rnn_opencl_tensor_wrap(other, RNN_TYPE_F32, shape, NULL, 3, whole, 0, &none),
                RNN_INVALID_ARGUMENT, "engine");
        use_engine(other);
        session = create_session(model, RNN_ISA_BEST, 1);
        use_engine(engine);
        REFUSED(rnn_execute_tensors(session, input, host, 0), RNN_INVALID_ARGUMENT,
                "another engine");
        rnn_session_destroy(session);
        rnn_engine_destroy(other);
    }
    rnn_tensor_destroy(host);
    rnn_tensor_destroy(output);
    rnn_tensor_destroy(input);
    clReleaseMemObject(part);
    clReleaseMemObject(whole);
}

TEST(the_manuals_examples_run) {
    const int64_t input_shape[] = {STEPS, BATCH, INPUTS};
    const int64_t output_shape[] = {STEPS, BATCH, OUTPUTS};
    float got[POSITIONS * OUTPUTS] = {0};
    float *numbers = random_input(&network, POSITIONS);
    rnn_session *session = session_on(plan);
    float *wanted = run_network(&network, session, STEPS, BATCH, numbers, NULL, 0);
    rnn_session_destroy(session);
    cl_mem input_buffer = buffer_with(numbers, sizeof(float[POSITIONS][INPUTS]));
    cl_mem output_buffer = buffer_with(got, sizeof got);
    cl_event input_ready = NULL;
    cl_event done = NULL;
    clEnqueueMarkerWithWaitList(queue, 0, NULL, &input_ready);
    rnn_engine *engine = NULL;
    rnn_plan *plan = NULL;
    rnn_tensor *input = NULL;
    rnn_tensor *output = NULL;

#include "opencl_1.inc"
    assert_int_equal(QUERY(rnn_engine_query, engine, RNN_ENGINE_KIND), RNN_ENGINE_OPENCL);
    rnn_engine_destroy(engine);
#include "opencl_2.inc"
    assert_int_equal(
        clEnqueueReadBuffer(queue, output_buffer, true, 0, sizeof got, got, 1, &done, NULL), 0);
    assert_true(decibels(got, wanted, COUNT(got)) > 100);

    clReleaseEvent(done);
    clReleaseEvent(input_ready);
    clReleaseMemObject(output_buffer);
    clReleaseMemObject(input_buffer);
    rnn_tensor_destroy(output);
    rnn_tensor_destroy(input);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_engine_destroy(engine);
    free(wanted);
    free(numbers);
}

/* main finds this out before cmocka, which has handlers of its own, and before any driver starts.
 */
static bool kept_the_handlers;

static void start_the_driver(void) {
    const int numbers[] = {SIGFPE, SIGSEGV, SIGINT};
    struct sigaction before[COUNT(numbers)];
    struct sigaction after;
    int32_t devices = 0;
    for (int at = 0; at < COUNT(numbers); at++) sigaction(numbers[at], NULL, &before[at]);
    kept_the_handlers = rnn_engine_count(RNN_ENGINE_OPENCL, &devices) == RNN_OK && devices > 0;
    for (int at = 0; at < COUNT(numbers); at++) {
        sigaction(numbers[at], NULL, &after);
        kept_the_handlers &= after.sa_handler == before[at].sa_handler;
    }
}

TEST(a_driver_that_starts_leaves_the_host_its_signal_handlers) { assert_true(kept_the_handlers); }

int main(void) {
    start_the_driver();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_driver_that_starts_leaves_the_host_its_signal_handlers),
        cmocka_unit_test(the_manuals_examples_run),
        cmocka_unit_test(copies_to_from_and_within_the_device_give_the_hosts_bytes),
        cmocka_unit_test(calls_on_device_tensors_give_what_host_ones_do),
        cmocka_unit_test(calls_with_events_wait_for_them_on_the_device_alone),
        cmocka_unit_test(token_ids_on_the_device_are_read_there_and_a_wrong_one_spoils_its_row),
        cmocka_unit_test(sessions_on_one_plan_run_side_by_side),
        cmocka_unit_test(what_is_past_the_devices_limits_is_refused_and_the_session_goes_on),
        cmocka_unit_test(objects_that_do_not_belong_together_are_refused),
    };
    return cmocka_run_group_tests(tests, start, finish);
}
