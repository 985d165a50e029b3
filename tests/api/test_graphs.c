/* A graph such as people publish, built by hand, beside its equations in float64: an embedding and
 * a causal convolution before a GRU, and a classifier after it, with three carried states. */
#include "graph.h"

#include <pthread.h>

enum { WORDS = 11, WIDTH = 37, TAPS = 3, UNITS = 70, CLASSES = 19, MOST_ROWS = 48 };

static struct {
    float table[WORDS][WIDTH];
    float filter[WIDTH][WIDTH][TAPS], filter_bias[WIDTH];
    float input[3][UNITS][WIDTH], hidden[3][UNITS][UNITS], bias[2][3][UNITS];
    float head[UNITS][CLASSES];
} weights;

static rnn_model *model;

static void add_weights(const char *name, float *numbers, Shape shape, float scale) {
    for (int64_t at = 0; at < count_of(shape); at++) numbers[at] = random_between(-scale, scale);
    add_constant(model, name, RNN_TYPE_F32, numbers, shape);
}

static int build(void **unused __attribute__((unused))) {
    /* Last to first, since the order is free. */
    const char *nodes[][4] = {
        {"Add", "calls, one", "next_calls", NULL},
        {"Gather", "y, class", "picked", "axis=2"},
        {"Softmax", "scores", "y", ""},
        {"MatMul", "sequence, head", "scores", NULL},
        {"Squeeze", "by_direction, second", "sequence", NULL},
        {"GRU", "features, input, hidden, bias, , state", "by_direction, next_state",
         "linear_before_reset=1"},
        {"Transpose", "squashed", "features", "perm=[2, 0, 1]"},
        {"Tanh", "filtered", "squashed", NULL},
        {"Conv", "window, filter, filter_bias", "filtered", NULL},
        {"Slice", "window, from, to, third", "next_past", NULL},
        {"Concat", "past, by_channel", "window", "axis=-1"},
        {"Transpose", "sum", "by_channel", "perm=[1,2,0]"},
        {"Add", "x, embedded", "sum", NULL},
        {"Gather", "table, words", "embedded", NULL},
    };
    model = create_graph();
    for (int at = 0; at < COUNT(nodes); at++)
        OK(rnn_model_add_node(model, nodes[at][0], nodes[at][1], nodes[at][2], nodes[at][3]));
    add_weights("table", *weights.table, SHAPE(WORDS, WIDTH), 1);
    add_weights("filter", **weights.filter, SHAPE(WIDTH, WIDTH, TAPS), 0.1F);
    add_weights("filter_bias", weights.filter_bias, SHAPE(WIDTH), 0.5F);
    add_weights("input", **weights.input, SHAPE(1, 3L * UNITS, WIDTH), 0.2F);
    add_weights("hidden", **weights.hidden, SHAPE(1, 3L * UNITS, UNITS), 0.15F);
    add_weights("bias", **weights.bias, SHAPE(1, 6L * UNITS), 0.2F);
    add_weights("head", *weights.head, SHAPE(UNITS, CLASSES), 0.4F);
    add_constant(model, "one", RNN_TYPE_S64, (int64_t[]){1}, SCALAR);
    add_constant(model, "second", RNN_TYPE_S64, (int64_t[]){1}, SHAPE(1));
    add_constant(model, "third", RNN_TYPE_S64, (int64_t[]){2}, SHAPE(1));
    add_constant(model, "from", RNN_TYPE_S64, (int64_t[]){1 - TAPS}, SHAPE(1));
    add_constant(model, "to", RNN_TYPE_S64, (int64_t[]){INT64_MAX}, SHAPE(1));
    add_input(model, "x", RNN_TYPE_F32, SHAPE(-1, -1, WIDTH));
    add_input(model, "words", RNN_TYPE_S64, SHAPE(-1, -1));
    add_input(model, "class", RNN_TYPE_S32, SCALAR);
    add_input(model, "past", RNN_TYPE_F32, SHAPE(-1, WIDTH, TAPS - 1));
    add_input(model, "state", RNN_TYPE_F32, SHAPE(1, -1, UNITS));
    add_input(model, "calls", RNN_TYPE_S64, SCALAR);
    const char *outputs[] = {"y", "picked", "next_past", "next_state"};
    for (int at = 0; at < COUNT(outputs); at++)
        add_output(model, outputs[at], RNN_TYPE_F32, ANY_SHAPE);
    add_output(model, "next_calls", RNN_TYPE_S64, SCALAR);
    return rnn_model_carry(model, "next_past", "past") ||
           rnn_model_carry(model, "next_state", "state") ||
           rnn_model_carry(model, "next_calls", "calls");
}

static int destroy(void **unused __attribute__((unused))) {
    rnn_model_destroy(model);
    return 0;
}

typedef struct {
    double past[MOST_ROWS][WIDTH][TAPS - 1];
    double hidden[MOST_ROWS][UNITS];
    int64_t calls;
} States;

static void convolve(double past[WIDTH][TAPS - 1], const float *x, int64_t word, double *features) {
    for (int unit = 0; unit < WIDTH; unit++) features[unit] = weights.filter_bias[unit];
    for (int channel = 0; channel < WIDTH; channel++) {
        const double window[TAPS] = {past[channel][0], past[channel][1],
                                     (double)x[channel] + weights.table[word][channel]};
        for (int unit = 0; unit < WIDTH; unit++)
            for (int tap = 0; tap < TAPS; tap++)
                features[unit] += window[tap] * weights.filter[unit][channel][tap];
        memcpy(past[channel], window + 1, sizeof past[channel]);
    }
    for (int unit = 0; unit < WIDTH; unit++) features[unit] = tanh(features[unit]);
}

static double dot(const double *numbers, const float *row, int count) {
    double sum = 0;
    for (int at = 0; at < count; at++) sum += numbers[at] * row[at];
    return sum;
}

static void recur(double *hidden, const double *features) {
    double next[UNITS];
    for (int unit = 0; unit < UNITS; unit++) {
        double from_input[3];
        double from_hidden[3];
        for (int gate = 0; gate < 3; gate++) {
            from_input[gate] =
                dot(features, weights.input[gate][unit], WIDTH) + weights.bias[0][gate][unit];
            from_hidden[gate] =
                dot(hidden, weights.hidden[gate][unit], UNITS) + weights.bias[1][gate][unit];
        }
        const double update = 1 / (1 + exp(-from_input[0] - from_hidden[0]));
        const double reset = 1 / (1 + exp(-from_input[1] - from_hidden[1]));
        next[unit] =
            (1 - update) * tanh(from_input[2] + reset * from_hidden[2]) + update * hidden[unit];
    }
    memcpy(hidden, next, sizeof next);
}

static void classify(const double *hidden, double *y) {
    double total = 0;
    for (int label = 0; label < CLASSES; label++) {
        double score = 0;
        for (int unit = 0; unit < UNITS; unit++) score += hidden[unit] * weights.head[unit][label];
        total += y[label] = exp(score);
    }
    for (int label = 0; label < CLASSES; label++) y[label] /= total;
}

/* A session beside the states that it must have, and the arrays of its present call. */
typedef struct {
    rnn_session *session;
    States states;
    int64_t steps, batch;
    float *x, *y;
    int64_t *words;
    int32_t choice;
} Stream;

static void free_call(Stream *stream) {
    if (!stream->x) return;
    guarded_free(stream->x, stream->steps * stream->batch * WIDTH);
    guarded_free(stream->y, stream->steps * stream->batch * CLASSES);
    free(stream->words);
    stream->x = NULL;
}

static Stream *start_stream(rnn_session *session) {
    Stream *stream = non_null(calloc(1, sizeof *stream));
    stream->session = session;
    stream->batch = 1;
    bind_input(session, "class", RNN_TYPE_S32, &stream->choice, SCALAR);
    return stream;
}

static void end_stream(Stream *stream) {
    rnn_session_destroy(stream->session);
    free_call(stream);
    free(stream);
}

/* Gives both the session and the equations random states of so many rows. */
static void set_rows(Stream *stream, int64_t batch) {
    free_call(stream);
    stream->batch = batch;
    float *numbers = random_floats(batch * WIDTH * (TAPS - 1), 1);
    for (int64_t at = 0; at < batch * WIDTH * (TAPS - 1); at++)
        ((double *)stream->states.past)[at] = numbers[at];
    for (int64_t at = 0; at < batch * UNITS; at++)
        ((double *)stream->states.hidden)[at] = numbers[at];
    OK(set_carried(stream->session, "past", RNN_TYPE_F32, numbers, SHAPE(batch, WIDTH, TAPS - 1)));
    OK(set_carried(stream->session, "state", RNN_TYPE_F32, numbers, SHAPE(1, batch, UNITS)));
    free(numbers);
}

static void bind_call(Stream *stream, int64_t steps) {
    const int64_t batch = stream->batch;
    free_call(stream);
    stream->steps = steps;
    stream->x = guarded_allocate(steps * batch * WIDTH);
    stream->y = guarded_allocate(steps * batch * CLASSES);
    stream->words = non_null(calloc(steps * batch, sizeof *stream->words));
    stream->choice = random_below(CLASSES);
    for (int64_t at = 0; at < steps * batch * WIDTH; at++) stream->x[at] = random_between(-1, 1);
    for (int64_t at = 0; at < steps * batch; at++)
        stream->words[at] = random_below(2 * WORDS) - WORDS;
    bind_input(stream->session, "x", RNN_TYPE_F32, stream->x, SHAPE(steps, batch, WIDTH));
    bind_input(stream->session, "words", RNN_TYPE_S64, stream->words, SHAPE(steps, batch));
    bind_output(stream->session, "y", RNN_TYPE_F32, stream->y, SHAPE(steps, batch, CLASSES));
}

/* Takes the equations through the bound call. Returns their y, which the caller frees. */
static double *follow_call(Stream *stream, int flags) {
    States *states = &stream->states;
    if (flags != RNN_CONTINUE) memset(states, 0, sizeof *states);
    double *y = non_null(calloc(stream->steps * stream->batch * CLASSES, sizeof *y));
    for (int64_t at = 0; at < stream->steps * stream->batch; at++) {
        double features[WIDTH];
        const int64_t row = at % stream->batch;
        convolve(states->past[row], stream->x + at * WIDTH, (stream->words[at] + WORDS) % WORDS,
                 features);
        recur(states->hidden[row], features);
        classify(states->hidden[row], y + at * CLASSES);
    }
    states->calls++;
    return y;
}

static void check_states(const Stream *stream) {
    static float got[MOST_ROWS * WIDTH * (TAPS - 1)];
    const Shape past = SHAPE(stream->batch, WIDTH, TAPS - 1);
    const Shape hidden = SHAPE(1, stream->batch, UNITS);
    int64_t calls = -1;
    OK(get_carried(stream->session, "past", RNN_TYPE_F32, got, past));
    assert_close("past", got, (const double *)stream->states.past, count_of(past));
    OK(get_carried(stream->session, "state", RNN_TYPE_F32, got, hidden));
    assert_close("state", got, (const double *)stream->states.hidden, count_of(hidden));
    OK(get_carried(stream->session, "calls", RNN_TYPE_S64, &calls, SCALAR));
    assert_int_equal(calls, stream->states.calls);
}

static void check_results(Stream *stream, int flags) {
    double *y = follow_call(stream, flags);
    assert_close("y", stream->y, y, stream->steps * stream->batch * CLASSES);
    free(y);
    const float *picked = copy_of_output(stream->session, "picked", RNN_TYPE_F32,
                                         SHAPE(stream->steps, stream->batch));
    for (int64_t at = 0; at < stream->steps * stream->batch; at++)
        assert_true(picked[at] == stream->y[at * CLASSES + stream->choice]);
    check_states(stream);
}

static void check_call(Stream *stream, int64_t steps, int flags) {
    bind_call(stream, steps);
    OK(rnn_session_run(stream->session, flags));
    check_results(stream, flags);
}

TEST(states_start_as_zeros_and_last_only_with_the_flag) {
    FOR_EACH_ISA(isa) {
        Stream *stream = start_stream(create_session(model, isa, 1));
        check_states(stream);
        const int flags[] = {RNN_CONTINUE, RNN_CONTINUE, 0, RNN_CONTINUE, RNN_CONTINUE, 0, 0};
        for (int at = 0; at < COUNT(flags); at++) check_call(stream, 1, flags[at]);
        OK(rnn_session_reset(stream->session, 0));
        memset(&stream->states, 0, sizeof stream->states);
        check_call(stream, 1, RNN_CONTINUE);
        end_stream(stream);
    }
}

TEST(a_state_that_is_set_is_used_and_gives_the_open_sizes) {
    FOR_EACH_ISA(isa) {
        Stream *stream = start_stream(create_session(model, isa, 1));
        set_rows(stream, 3);
        stream->states.calls = (1LL << 53) + 1; /* which no float holds */
        OK(set_carried(stream->session, "calls", RNN_TYPE_S64, &stream->states.calls, SCALAR));
        check_states(stream);
        bind_call(stream, 2);
        REFUSED(rnn_session_run(stream->session, 0), RNN_INVALID_STATE, "RNN_CONTINUE");
        check_call(stream, 2, RNN_CONTINUE);
        check_call(stream, 2, 0);

        set_rows(stream, 3);
        OK(rnn_session_reset(stream->session, 0));
        memset(&stream->states, 0, sizeof stream->states);
        check_states(stream);
        check_call(stream, 2, 0);
        end_stream(stream);
    }
}

TEST(preparing_changes_no_state_and_gives_the_shapes) {
    FOR_EACH_ISA(isa) {
        Stream *stream = start_stream(create_session(model, isa, 1));
        check_call(stream, 1, 0);
        bind_call(stream, 4);
        stream->words[2] = WORDS; /* the inputs need not hold their values yet */
        OK(rnn_session_prepare(stream->session));
        check_states(stream);
        assert_true(isnan(stream->y[0]));
        assert_memory_equal(copy_of_output(stream->session, "picked", RNN_TYPE_F32, SHAPE(4, 1)),
                            (float[4]){0}, sizeof(float[4]));
        check_call(stream, 4, RNN_CONTINUE);
        OK(rnn_session_prepare(stream->session));
        check_call(stream, 4, RNN_CONTINUE);
        end_stream(stream);
    }
}

static void check_refused(Stream *stream, rnn_status status, const char *first,
                          const char *second) {
    for (int flags = 0; flags <= RNN_CONTINUE; flags += RNN_CONTINUE) {
        REFUSED(rnn_session_run(stream->session, flags), status, first, second);
        check_states(stream);
        for (int64_t at = 0; at < stream->steps * stream->batch * CLASSES; at++)
            assert_true(isnan(stream->y[at]));
    }
    check_call(stream, 3, RNN_CONTINUE);
    bind_call(stream, 3);
}

TEST(a_run_that_fails_leaves_the_states_and_the_outputs) {
    FOR_EACH_ISA(isa) {
        Stream *stream = start_stream(create_session(model, isa, 1));
        rnn_session *session = stream->session;
        set_rows(stream, 2);
        check_call(stream, 3, RNN_CONTINUE);
        bind_call(stream, 3);

        stream->words[5] = WORDS;
        check_refused(stream, RNN_INVALID_ARGUMENT, "\"embedded\"", "index 11 is outside");
        stream->words[0] = INT64_MIN;
        check_refused(stream, RNN_INVALID_ARGUMENT, "\"embedded\"", "of size 11");
        /* This one is found only once every state has been computed. */
        stream->choice = -CLASSES - 1;
        check_refused(stream, RNN_INVALID_ARGUMENT, "\"picked\"", "index -20 is outside");

        OK(rnn_session_bind_input(session, "words", NULL));
        REFUSED(rnn_session_prepare(session), RNN_INVALID_STATE, "\"words\" is not bound");
        check_refused(stream, RNN_INVALID_STATE, "\"words\" is not bound", NULL);

        bind_input(session, "words", RNN_TYPE_S64, stream->words, SHAPE(2, 2));
        check_refused(stream, RNN_INVALID_ARGUMENT, "[3, 2, 37]", "[2, 2, 37]");
        bind_input(session, "words", RNN_TYPE_S64, stream->words, SHAPE(2, 3));
        bind_input(session, "x", RNN_TYPE_F32, stream->x, SHAPE(2, 3, WIDTH));
        check_refused(stream, RNN_INVALID_ARGUMENT, "Concat", "[2, 37, 2]");
        bind_output(session, "y", RNN_TYPE_F32, stream->y, SHAPE(2, 3, CLASSES));
        check_refused(stream, RNN_INVALID_ARGUMENT, "\"y\" is [3, 2, 19]", "[2, 3, 19]");
        end_stream(stream);
    }
}

TEST(shapes_may_change_on_every_call) {
    FOR_EACH_ISA(isa) {
        Stream *stream = start_stream(create_session(model, isa, 1));
        FOR_EACH_SEED(seed, 30) {
            seed_random(seed);
            if (seed % 3 == 0) set_rows(stream, 1 + random_below(18));
            check_call(stream, 1 + random_below(9), RNN_CONTINUE);
        }
        end_stream(stream);
    }
}

TEST(shapes_that_come_again_take_no_more_memory) {
    Stream *stream = start_stream(create_session(model, RNN_ISA_BEST, 1));
    FOR_EACH_SEED(fewer, 40) check_call(stream, 40 - fewer, RNN_CONTINUE);
    const int64_t bytes = QUERY(rnn_session_query, stream->session, RNN_SESSION_BYTES);
    assert_true(bytes > 40L * WIDTH * 4);
    FOR_EACH_SEED(fewer, 40) check_call(stream, 40 - fewer, RNN_CONTINUE);
    assert_int_equal(QUERY(rnn_session_query, stream->session, RNN_SESSION_BYTES), bytes);
    end_stream(stream);
}

TEST(shapes_that_never_come_again_take_bounded_memory) {
    enum { LONGEST = 1500 };
    static float x[LONGEST], y[LONGEST];
    rnn_model *negation = NULL;
    OK(rnn_model_create_graph(&negation));
    OK(rnn_model_add_port(negation, RNN_INPUT_PORT, "x", RNN_TYPE_F32, NULL, -1));
    OK(rnn_model_add_port(negation, RNN_OUTPUT_PORT, "y", RNN_TYPE_F32, NULL, -1));
    OK(rnn_model_add_node(negation, "Neg", "x", "y", NULL));
    rnn_session *session = create_session(negation, RNN_ISA_BEST, 1);
    int64_t halfway = 0;
    for (int length = LONGEST; length > 0; length--) {
        x[length - 1] = (float)length;
        bind_input(session, "x", RNN_TYPE_F32, x, SHAPE(length));
        bind_output(session, "y", RNN_TYPE_F32, y, SHAPE(length));
        OK(rnn_session_run(session, 0));
        assert_true(y[length - 1] == (float)-length);
        if (length == LONGEST / 2) halfway = QUERY(rnn_session_query, session, RNN_SESSION_BYTES);
    }
    assert_int_equal(QUERY(rnn_session_query, session, RNN_SESSION_BYTES), halfway);
    rnn_session_destroy(session);
    rnn_model_destroy(negation);
}

TEST(each_precision_keeps_the_promised_decibels) {
    const int promises[][2] = {{RNN_BF16, 47}, {RNN_F16, 67}, {RNN_INT8, 38}, {RNN_INT16, 70}};
    enum { STEPS = 6, BATCH = 5, NUMBERS = STEPS * BATCH * CLASSES };
    for (int at = 0; at < COUNT(promises); at++) {
        const int precision = promises[at][0];
        OK(rnn_model_set_precision(model, precision));
        /* A graph's stages stay off AMX. */
        for (int isa = RNN_ISA_PORTABLE; isa <= widest_isa(); isa++) {
            Stream *stream = start_stream(create_session(model, isa, 1));
            seed_random(at);
            set_rows(stream, BATCH);
            bind_call(stream, STEPS);
            OK(rnn_session_run(stream->session, RNN_CONTINUE));
            double *y = follow_call(stream, RNN_CONTINUE);
            float exact[NUMBERS];
            for (int index = 0; index < NUMBERS; index++) exact[index] = (float)y[index];
            free(y);
            const double ratio = decibels(stream->y, exact, NUMBERS);
            /* Past 110 dB it has not been rounded at all. */
            if (!(ratio >= promises[at][1] && ratio < 110))
                fail_msg("%s on %s keeps %.1f dB", rnn_constant_name(precision),
                         rnn_constant_name(isa), ratio);
            end_stream(stream);
        }
    }
    OK(rnn_model_set_precision(model, RNN_F32));
}

static void run_in_turn(void *calls, int32_t count, rnn_task_function task, void *argument) {
    ++*(int *)calls;
    while (count--) task(argument);
}

TEST(several_threads_share_a_run) {
    FOR_EACH_ISA(isa) {
        Stream *stream = start_stream(create_session(model, isa, 3));
        set_rows(stream, MOST_ROWS - 1);
        check_call(stream, 41, RNN_CONTINUE);
        if (HAS_OPENMP && !on_opencl())
            assert_in_range(QUERY(rnn_session_query, stream->session, RNN_SESSION_LAST_THREADS), 2,
                            3);
        bind_call(stream, 41);
        stream->words[41 * (MOST_ROWS - 1) - 1] = WORDS;
        check_refused(stream, RNN_INVALID_ARGUMENT, "index 11 is outside", NULL);
        if (!on_opencl()) {
            int calls = 0;
            OK(rnn_session_set_thread_pool(stream->session, run_in_turn, &calls, 3));
            check_call(stream, 41, RNN_CONTINUE);
            assert_true(calls > 0);
        }
        end_stream(stream);
    }
}

enum { SESSIONS = 4 };
static pthread_barrier_t start_line;

/* cmocka's assertions work on the main thread alone. Returns NULL if the run succeeds. */
static void *run_with_the_others(void *session) {
    pthread_barrier_wait(&start_line);
    return rnn_session_run(session, RNN_CONTINUE) == RNN_OK ? NULL : session;
}

TEST(sessions_of_one_plan_run_on_several_threads) {
    pthread_barrier_init(&start_line, NULL, SESSIONS);
    FOR_EACH_ISA(isa) {
        rnn_plan *plan = create_plan(model, isa, 1);
        Stream *streams[SESSIONS];
        for (int at = 0; at < SESSIONS; at++) {
            streams[at] = start_stream(session_on(plan));
            set_rows(streams[at], 1 + at / 2);
        }
        rnn_plan_destroy(plan);
        /* Each turn has new shapes, so that all of them ask the plan for code at once. */
        FOR_EACH_SEED(turn, 8) {
            pthread_t threads[SESSIONS];
            for (int at = 0; at < SESSIONS; at++) bind_call(streams[at], 1 + turn);
            for (int at = 0; at < SESSIONS; at++)
                assert_int_equal(
                    pthread_create(threads + at, NULL, run_with_the_others, streams[at]->session),
                    0);
            for (int at = 0; at < SESSIONS; at++) {
                void *failed = NULL;
                pthread_join(threads[at], &failed);
                assert_null(failed);
            }
            for (int at = 0; at < SESSIONS; at++) check_results(streams[at], RNN_CONTINUE);
        }
        for (int at = 0; at < SESSIONS; at++) end_stream(streams[at]);
    }
    pthread_barrier_destroy(&start_line);
}

TEST(a_second_session_adds_no_code_or_weights_to_the_plan) {
    rnn_plan *plan = create_plan(model, RNN_ISA_BEST, 1);
    Stream *first = start_stream(session_on(plan));
    Stream *second = start_stream(session_on(plan));
    check_call(first, 2, 0);
    const int64_t bytes = QUERY(rnn_plan_query, plan, RNN_PLAN_BYTES);
    assert_true(bytes >= (int64_t)sizeof weights);
    check_call(second, 2, 0);
    assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_BYTES), bytes);
    assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_PARAMETER_COUNT), sizeof weights / 4);
    end_stream(first);
    end_stream(second);
    rnn_plan_destroy(plan);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(states_start_as_zeros_and_last_only_with_the_flag),
        cmocka_unit_test(a_state_that_is_set_is_used_and_gives_the_open_sizes),
        cmocka_unit_test(preparing_changes_no_state_and_gives_the_shapes),
        cmocka_unit_test(a_run_that_fails_leaves_the_states_and_the_outputs),
        cmocka_unit_test(shapes_may_change_on_every_call),
        cmocka_unit_test(shapes_that_come_again_take_no_more_memory),
        cmocka_unit_test(shapes_that_never_come_again_take_bounded_memory),
        cmocka_unit_test(each_precision_keeps_the_promised_decibels),
        cmocka_unit_test(several_threads_share_a_run),
        cmocka_unit_test(sessions_of_one_plan_run_on_several_threads),
        cmocka_unit_test(a_second_session_adds_no_code_or_weights_to_the_plan),
    };
    return cmocka_run_group_tests(tests, build, destroy);
}
