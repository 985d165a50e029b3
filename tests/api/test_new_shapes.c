/* A session that meets many shapes takes other kernels for its small stages than one that meets
 * only the first. That must change no bit, and must keep the code from growing with every shape. */
#include "graph.h"

enum { WIDTH = 5, UNITS = 21, MOST_ROWS = 40, MOST_STEPS = 2000 };

static rnn_model *model;
static float *x;
static float head[WIDTH][UNITS], bias[UNITS];

static void add_nodes(rnn_model *graph, const char *nodes[][4], int count) {
    for (int at = 0; at < count; at++)
        OK(rnn_model_add_node(graph, nodes[at][0], nodes[at][1], nodes[at][2], nodes[at][3]));
}

/* The steps change a product's strides, the length of a flat formula, that of a softmax's rows, and
 * a mean's divisor, which lies between two other inputs of its formula. */
static int build(void **unused __attribute__((unused))) {
    const char *nodes[][4] = {
        {"Gather", "x, last", "last_step", "axis=1"},
        {"Gemm", "last_step, head, bias", "sums", NULL},
        {"Tanh", "sums", "scores", NULL},
        {"Sigmoid", "x", "squashed", NULL},
        {"ReduceMax", "x, last_axis", "peaks", "keepdims=0"},
        {"Softmax", "peaks", "shares", NULL},
        {"ReduceMean", "x, steps_axis", "means", "keepdims=0"},
        {"Sub", "means, last_step", "offsets", NULL},
    };
    seed_random(1);
    x = random_floats(3L * WIDTH * MOST_STEPS, 2);
    for (int unit = 0; unit < UNITS; unit++) {
        bias[unit] = random_between(-1, 1);
        for (int at = 0; at < WIDTH; at++) head[at][unit] = random_between(-1, 1);
    }
    model = create_graph();
    add_nodes(model, nodes, COUNT(nodes));
    add_constant(model, "head", RNN_TYPE_F32, head, SHAPE(WIDTH, UNITS));
    add_constant(model, "bias", RNN_TYPE_F32, bias, SHAPE(UNITS));
    add_constant(model, "last", RNN_TYPE_S64, (int64_t[]){-1}, SCALAR);
    add_constant(model, "last_axis", RNN_TYPE_S64, (int64_t[]){-1}, SHAPE(1));
    add_constant(model, "steps_axis", RNN_TYPE_S64, (int64_t[]){1}, SHAPE(1));
    add_input(model, "x", RNN_TYPE_F32, SHAPE(-1, -1, WIDTH));
    add_output(model, "scores", RNN_TYPE_F32, ANY_SHAPE);
    add_output(model, "squashed", RNN_TYPE_F32, ANY_SHAPE);
    add_output(model, "shares", RNN_TYPE_F32, ANY_SHAPE);
    add_output(model, "offsets", RNN_TYPE_F32, ANY_SHAPE);
    return 0;
}

static int destroy(void **unused __attribute__((unused))) {
    rnn_model_destroy(model);
    free(x);
    return 0;
}

static void run(rnn_session *session, int64_t batch, int64_t steps) {
    bind_input(session, "x", RNN_TYPE_F32, x, SHAPE(batch, steps, WIDTH));
    OK(rnn_session_run(session, 0));
}

static void assert_same_output(rnn_session *session, rnn_session *other, const char *name,
                               Shape shape) {
    const size_t bytes = count_of(shape) * sizeof(float);
    void *own = non_null(malloc(bytes));
    memcpy(own, copy_of_output(session, name, RNN_TYPE_F32, shape), bytes);
    assert_memory_equal(own, copy_of_output(other, name, RNN_TYPE_F32, shape), bytes);
    free(own);
}

static void check_call(rnn_session *session, rnn_plan *plan, int64_t batch, int64_t steps) {
    rnn_session *fresh = session_on(plan);
    run(session, batch, steps);
    run(fresh, batch, steps);
    assert_same_output(session, fresh, "scores", SHAPE(batch, UNITS));
    assert_same_output(session, fresh, "squashed", SHAPE(batch, steps, WIDTH));
    assert_same_output(session, fresh, "shares", SHAPE(batch, steps));
    assert_same_output(session, fresh, "offsets", SHAPE(batch, WIDTH));
    rnn_session_destroy(fresh);

    double wanted[MOST_ROWS][UNITS];
    for (int row = 0; row < batch; row++) {
        for (int unit = 0; unit < UNITS; unit++) {
            double sum = bias[unit];
            for (int at = 0; at < WIDTH; at++)
                sum += (double)x[((row + 1) * steps - 1) * WIDTH + at] * head[at][unit];
            wanted[row][unit] = tanh(sum);
        }
    }
    assert_close("scores", copy_of_output(session, "scores", RNN_TYPE_F32, SHAPE(batch, UNITS)),
                 *wanted, batch * UNITS);
}

TEST(earlier_shapes_change_no_bit) {
    FOR_EACH_ISA(isa) {
        rnn_plan *plan = create_plan(model, isa, 2);
        rnn_session *session = session_on(plan);
        FOR_EACH_SEED(fewer, MOST_ROWS) check_call(session, plan, MOST_ROWS - fewer, 3);
        FOR_EACH_SEED(more, 70) check_call(session, plan, 1 + more % 7, 1 + more);
        for (int steps = 1599; steps <= MOST_STEPS; steps += 65)
            check_call(session, plan, 1 + steps % 3, steps);
        rnn_session_destroy(session);
        rnn_plan_destroy(plan);
    }
}

/* A stage takes one more kernel once it has many vectors, which comes later where they are wider.
 */
TEST(further_lengths_need_no_more_code) {
    if (on_opencl()) skip();
    FOR_EACH_ISA(isa) {
        rnn_plan *plan = create_plan(model, isa, 1);
        rnn_session *session = session_on(plan);
        for (int steps = 1; steps <= 600; steps++) run(session, 3, steps);
        const int64_t bytes = QUERY(rnn_plan_query, plan, RNN_PLAN_BYTES);
        for (int steps = 601; steps <= 1200; steps++) run(session, 3, steps);
        assert_int_equal(QUERY(rnn_plan_query, plan, RNN_PLAN_BYTES), bytes);
        rnn_session_destroy(session);
        rnn_plan_destroy(plan);
    }
}

/* A long row is cut into pieces to share kernels, but then each constant would need a pointer. */
TEST(a_long_row_takes_more_constant_vectors_than_a_kernel_has_pointers) {
    enum { LENGTH = 1700, VECTORS = 7 };
    rnn_model *sum = create_graph();
    double wanted[LENGTH];
    for (int at = 0; at < LENGTH; at++) wanted[at] = x[at];
    for (int64_t index = 1; index <= VECTORS; index++) {
        add_constant(sum, (char[]){(char)('0' + index), 0}, RNN_TYPE_F32, x + index * LENGTH,
                     SHAPE(LENGTH));
        for (int at = 0; at < LENGTH; at++) wanted[at] += x[index * LENGTH + at];
    }
    OK(rnn_model_add_node(sum, "Sum", "x, 1, 2, 3, 4, 5, 6, 7", "y", NULL));
    add_input(sum, "x", RNN_TYPE_F32, SHAPE(LENGTH));
    add_output(sum, "y", RNN_TYPE_F32, ANY_SHAPE);
    FOR_EACH_ISA(isa) {
        rnn_session *session = create_session(sum, isa, 1);
        bind_input(session, "x", RNN_TYPE_F32, x, SHAPE(LENGTH));
        OK(rnn_session_run(session, 0));
        assert_close("y", copy_of_output(session, "y", RNN_TYPE_F32, SHAPE(LENGTH)), wanted,
                     LENGTH);
        rnn_session_destroy(session);
    }
    rnn_model_destroy(sum);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(earlier_shapes_change_no_bit),
        cmocka_unit_test(further_lengths_need_no_more_code),
        cmocka_unit_test(a_long_row_takes_more_constant_vectors_than_a_kernel_has_pointers),
    };
    return cmocka_run_group_tests(tests, build, destroy);
}
