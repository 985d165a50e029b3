/* The ways in which the CPU takes a graph's large tasks: on threads that have no barriers and share
 * an arena, by its own copiers, and on the caller's memory. */
#include "graph.h"

enum { NODES = 24, NAME = 24 };

/* Every tensor is [rows, width]. Each node reads any of those before it. */
typedef struct {
    rnn_model *model;
    int64_t rows, width;
    int count;
} Graph;

static const char *named(char buffer[NAME], const char *kind, int number) {
    snprintf(buffer, NAME, "%s%d", kind, number);
    return buffer;
}

/* In the texts, A and B stand for its two operands, Y for its result, and T, U and W for its own.
 */
static void add_node(const Graph *graph, const int operands[2], const char *kind,
                     const char *inputs, const char *outputs, const char *attributes) {
    char texts[2][100] = {"", ""};
    for (int side = 0; side < 2; side++) {
        for (const char *at = side == 0 ? inputs : outputs; *at != '\0'; at++) {
            char name[NAME] = {*at};
            if (*at == 'A' || *at == 'B') named(name, "Y", operands[*at - 'A']);
            if (strchr("YTUW", *at)) named(name, (char[]){*at, '\0'}, graph->count);
            const size_t used = strlen(texts[side]);
            snprintf(texts[side] + used, sizeof texts[side] - used, "%s", name);
        }
    }
    OK(rnn_model_add_node(graph->model, kind, texts[0], texts[1], attributes));
}

static void add_weights(const Graph *graph, Shape shape) {
    char name[NAME];
    float *numbers = random_floats(count_of(shape), 1 / sqrtf((float)graph->width));
    add_constant(graph->model, named(name, "W", graph->count), RNN_TYPE_F32, numbers, shape);
    free(numbers);
}

static void add_random_nodes(Graph *graph) {
    const int from[2] = {graph->count - 1 - random_below(graph->count < 3 ? graph->count : 3),
                         random_below(graph->count)};
    const int64_t width = graph->width;
    switch (random_below(9)) {
    case 0:
    case 1:
        add_weights(graph, SHAPE(width, width));
        add_node(graph, from, "MatMul", "A,W", "T", "");
        add_node(graph, from, "Add", "T,B", "Y", "");
        break;
    case 2:
        add_weights(graph, SHAPE(2 * width, width));
        add_node(graph, from, "Concat", "A,B", "T", "axis=1");
        add_node(graph, from, "MatMul", "T,W", "U", "");
        add_node(graph, from, "Tanh", "U", "Y", "");
        break;
    case 3:
        add_node(graph, from, "Transpose", "A", "T", "");
        add_node(graph, from, "Reshape", "T,shape", "Y", "");
        break;
    case 4: add_node(graph, from, "Softmax", "A", "Y", random_below(2) ? "axis=0" : ""); break;
    case 5: add_node(graph, from, "Sin", "A", "Y", ""); break;
    case 6: add_node(graph, from, "Gather", "A,order", "Y", ""); break;
    default:
        add_weights(graph, SHAPE(1, 3 * width, width));
        add_node(graph, from, "Unsqueeze", random_below(2) ? "A,zero" : "A,one", "T", "");
        add_node(graph, from, "GRU", "T,W,W", "U",
                 random_below(2) ? "linear_before_reset=1" : "direction=reverse");
        add_node(graph, from, "Reshape", "U,shape", "Y", "");
    }
    graph->count++;
}

static Graph random_graph(void) {
    const int64_t rows[] = {1, 1, 4, 11, 47, 130};
    Graph graph = {create_graph(), rows[random_below(COUNT(rows))], 0, 1};
    graph.width = graph.rows < 5 ? 90 + random_below(110) : 20 + random_below(60);
    add_input(graph.model, "Y0", RNN_TYPE_F32, SHAPE(graph.rows, graph.width));
    add_input(graph.model, "order", RNN_TYPE_S64, SHAPE(graph.rows));
    add_constant(graph.model, "shape", RNN_TYPE_S64, (int64_t[]){graph.rows, graph.width},
                 SHAPE(2));
    add_constant(graph.model, "zero", RNN_TYPE_S64, (int64_t[]){0}, SHAPE(1));
    add_constant(graph.model, "one", RNN_TYPE_S64, (int64_t[]){1}, SHAPE(1));
    while (graph.count < NODES) add_random_nodes(&graph);
    const int last[2] = {NODES - 1, NODES - 2};
    add_node(&graph, last, "Gather", "B,order", "T", "");
    add_node(&graph, last, "Add", "A,T", "y", "");
    add_output(graph.model, "y", RNN_TYPE_F32, ANY_SHAPE);
    return graph;
}

/* Returns the most threads that a run had. */
static int64_t compare_runs(const Graph *graph, int isa, int threads) {
    const Shape shape = SHAPE(graph->rows, graph->width);
    const int64_t count = count_of(shape);
    float *x = calloc(count, sizeof *x);
    float *y[] = {calloc(count, sizeof *x), calloc(count, sizeof *x)};
    int64_t *order = calloc(graph->rows, sizeof *order);
    rnn_session *sessions[] = {create_session(graph->model, isa, 1),
                               create_session(graph->model, isa, threads)};
    for (int at = 0; at < 2; at++) {
        bind_input(sessions[at], "Y0", RNN_TYPE_F32, x, shape);
        bind_input(sessions[at], "order", RNN_TYPE_S64, order, SHAPE(graph->rows));
        bind_output(sessions[at], "y", RNN_TYPE_F32, y[at], shape);
    }
    int64_t most = 0;
    for (int run = 0; run < 6; run++) {
        for (int64_t at = 0; at < count; at++) x[at] = random_between(-1, 1);
        if (run == 1) {
            order[0] = graph->rows;
            REFUSED(rnn_session_run(sessions[1], 0), RNN_INVALID_ARGUMENT, "Gather", "is outside");
        }
        for (int64_t at = 0; at < graph->rows; at++) order[at] = random_below((int)graph->rows);
        for (int at = 0; at < 2; at++) OK(rnn_session_run(sessions[at], 0));
        assert_memory_equal(y[0], y[1], count * sizeof *x);
        const int64_t used = QUERY(rnn_session_query, sessions[1], RNN_SESSION_LAST_THREADS);
        if (used > most) most = used;
    }
    for (int at = 0; at < 2; at++) rnn_session_destroy(sessions[at]), free(y[at]);
    free(order);
    free(x);
    return most;
}

/* Random graphs have branches, and tasks of every size. */
TEST(any_number_of_threads_gives_the_bits_of_one) {
    if (on_opencl()) skip();
    int shared = 0;
    FOR_EACH_SEED(seed, 40) {
        seed_random(seed);
        const Graph graph = random_graph();
        const int isa = seed % 8 == 0 ? RNN_ISA_PORTABLE : widest_isa();
        if (seed % 5 == 3) OK(rnn_model_set_precision(graph.model, RNN_INT8));
        shared += compare_runs(&graph, isa, seed % 4 == 1 ? 3 + random_below(3) : 2) > 1;
        rnn_model_destroy(graph.model);
    }
    if (HAS_OPENMP) assert_true(shared >= 30 / sweep_stride());
}

/* Each size around those of the pieces in which a copy goes. */
TEST(copies_of_every_size_move_just_their_own_elements) {
    enum { MOST = 35, BEFORE = 3, AFTER = 2 };
    rnn_model *model = create_graph();
    add_input(model, "x", RNN_TYPE_F32, ANY_SHAPE);
    add_constant(model, "pads", RNN_TYPE_S64, (int64_t[]){0, BEFORE, 1, AFTER}, SHAPE(4));
    add_constant(model, "filler", RNN_TYPE_F32, (float[]){-1}, SCALAR);
    OK(rnn_model_add_node(model, "Pad", "x,pads,filler", "padded", ""));
    OK(rnn_model_add_node(model, "Transpose", "padded", "y", ""));
    add_output(model, "y", RNN_TYPE_F32, ANY_SHAPE);
    float x[MOST * MOST];
    for (int at = 0; at < MOST * MOST; at++) x[at] = (float)at;
    FOR_EACH_ISA(isa) {
        rnn_session *session = create_session(model, isa, 1);
        FOR_EACH_SEED(sizes, MOST * MOST) {
            const int rows = 1 + sizes / MOST;
            const int columns = 1 + sizes % MOST;
            bind_input(session, "x", RNN_TYPE_F32, x, SHAPE(rows, columns));
            OK(rnn_session_run(session, 0));
            const float *y = copy_of_output(session, "y", RNN_TYPE_F32,
                                            SHAPE(BEFORE + columns + AFTER, rows + 1));
            for (int column = -BEFORE; column < columns + AFTER; column++)
                for (int row = 0; row <= rows; row++)
                    assert_true(*y++ == (row < rows && column >= 0 && column < columns
                                             ? x[row * columns + column]
                                             : -1));
        }
        rnn_session_destroy(session);
    }
    rnn_model_destroy(model);
}

/* Large ports are used where they lie, unless a kernel would read past their end. */
static void check_product_of_ports(rnn_session *session, int rows, int depth, int units) {
    const Shape shapes[] = {SHAPE(rows, depth), SHAPE(depth, units), SHAPE(rows, units)};
    const int64_t count = count_of(shapes[2]);
    double *wanted = calloc(count, sizeof *wanted);
    for (int run = 0; run < 3; run++) {
        float *arrays[4];
        for (int at = 0; at < 4; at++) {
            const Shape shape = shapes[at < 3 ? at : 2];
            arrays[at] = guarded_allocate(count_of(shape));
            for (int64_t index = 0; at < 3 && index < count_of(shape); index++)
                arrays[at][index] = random_between(-1, 1);
            if (at < 3)
                bind_input(session, (char[]){'a' + at, '\0'}, RNN_TYPE_F32, arrays[at], shape);
        }
        for (int64_t at = 0; at < count; at++) {
            wanted[at] = arrays[2][at];
            for (int k = 0; k < depth; k++)
                wanted[at] += (double)arrays[0][at / units * depth + k] *
                              arrays[1][(int64_t)k * units + at % units];
        }
        float *y = arrays[run == 1 ? 2 : 3];
        bind_output(session, "y", RNN_TYPE_F32, y, shapes[2]);
        OK(rnn_session_run(session, 0));
        assert_close("y", y, wanted, count);
        for (int at = 0; at < 4; at++) guarded_free(arrays[at], count_of(shapes[at < 3 ? at : 2]));
    }
    free(wanted);
}

static rnn_model *product_of_ports(void) {
    rnn_model *model = create_graph();
    for (const char *name = "a\0b\0c\0"; *name != '\0'; name += 2)
        add_input(model, name, RNN_TYPE_F32, ANY_SHAPE);
    OK(rnn_model_add_node(model, "Gemm", "a,b,c", "y", ""));
    add_output(model, "y", RNN_TYPE_F32, ANY_SHAPE);
    return model;
}

TEST(large_ports_may_move_from_run_to_run_and_end_anywhere) {
    rnn_model *model = product_of_ports();
    const int sizes[][3] = {{1, 300, 208},  {1, 37, 560},  {64, 64, 64},  {67, 131, 97},
                            {25, 200, 176}, {25, 40, 256}, {130, 70, 129}};
    FOR_EACH_ISA(isa) {
        for (int threads = 1; threads <= 3; threads += 2) {
            rnn_session *session = create_session(model, isa, threads);
            for (int at = 0; at < COUNT(sizes); at++)
                check_product_of_ports(session, sizes[at][0], sizes[at][1], sizes[at][2]);
            rnn_session_destroy(session);
        }
    }
    rnn_model_destroy(model);
}

TEST(the_code_of_a_product_does_not_grow_with_its_width) {
    if (on_opencl() || widest_isa() < RNN_ISA_AVX2) skip();
    rnn_model *model = product_of_ports();
    rnn_plan *plan = create_plan(model, RNN_ISA_BEST, 1);
    rnn_session *session = session_on(plan);
    check_product_of_ports(session, 3, 8, 1 << 20);
    assert_in_range(QUERY(rnn_plan_query, plan, RNN_PLAN_BYTES), 1, 1 << 18);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_model_destroy(model);
}

// From its third shape on, a session cuts a small stage into pieces, and loads each as a vector.
static void check_slice_near_the_end(int isa, int64_t units, int64_t gap) {
    rnn_model *model = create_graph();
    add_input(model, "x", RNN_TYPE_F32, ANY_SHAPE);
    add_constant(model, "from", RNN_TYPE_S64, &(int64_t){-units - gap}, SHAPE(1));
    add_constant(model, "to", RNN_TYPE_S64, &(int64_t){-gap}, SHAPE(1));
    OK(rnn_model_add_node(model, "Slice", "x,from,to", "slice", ""));
    OK(rnn_model_add_node(model, "Neg", "slice", "y", ""));
    add_output(model, "y", RNN_TYPE_F32, ANY_SHAPE);
    rnn_session *session = create_session(model, isa, 1);
    for (int64_t count = 4093; count <= 4096; count++) {
        float *x = guarded_allocate(count), y[16];
        for (int64_t at = 0; at < count; at++) x[at] = (float)at;
        bind_input(session, "x", RNN_TYPE_F32, x, SHAPE(count));
        bind_output(session, "y", RNN_TYPE_F32, y, SHAPE(units));
        OK(rnn_session_run(session, 0));
        for (int64_t at = 0; at < units; at++) assert_true(y[at] == -x[count - gap - units + at]);
        guarded_free(x, count);
    }
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

TEST(a_slice_near_the_end_of_a_large_port_is_not_read_past_it) {
    FOR_EACH_ISA(isa) {
        for (int units = 3; units < 16; units += 4)
            for (int gap = 1; gap < 16; gap += 4) check_slice_near_the_end(isa, units, gap);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_number_of_threads_gives_the_bits_of_one),
        cmocka_unit_test(copies_of_every_size_move_just_their_own_elements),
        cmocka_unit_test(large_ports_may_move_from_run_to_run_and_end_anywhere),
        cmocka_unit_test(the_code_of_a_product_does_not_grow_with_its_width),
        cmocka_unit_test(a_slice_near_the_end_of_a_large_port_is_not_read_past_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
