/* One model as a part of another. tests/peers has the parts that come from ONNX files. */
#include "graph.h"
#include "trial.h"

#include <unistd.h>

enum { STEPS = 5, BATCH = 3, WIDTH = 4 };

static char path[] = TEMPORARY_FOLDER "rnn-joined-XXXXXX";

static int create_file(void **unused __attribute__((unused))) { return close(mkstemp(path)); }
static int remove_file(void **unused __attribute__((unused))) { return unlink(path); }

static rnn_model *from_x_to_y(int input_type) {
    rnn_model *model = create_graph();
    add_input(model, "x", input_type, ANY_SHAPE);
    add_output(model, "y", RNN_TYPE_F32, ANY_SHAPE);
    return model;
}

/* Destroys the model. */
static rnn_model *saved_and_loaded(rnn_model *model) {
    OK(rnn_model_save(model, path));
    rnn_model_destroy(model);
    OK(rnn_model_load(path, NULL, &model));
    return model;
}

/* Its carried ports lie between the others, and it gives tanh(x + h) and its negative. */
static rnn_model *accumulator(void) {
    rnn_model *model = create_graph();
    add_input(model, "x", RNN_TYPE_F32, SHAPE(WIDTH));
    add_input(model, "h", RNN_TYPE_F32, SHAPE(-1, WIDTH));
    add_output(model, "negative", RNN_TYPE_F32, ANY_SHAPE);
    add_output(model, "next", RNN_TYPE_F32, ANY_SHAPE);
    add_output(model, "y", RNN_TYPE_F32, ANY_SHAPE);
    OK(rnn_model_add_node(model, "Add", "x,h", "next", NULL));
    OK(rnn_model_add_node(model, "Tanh", "next", "y", NULL));
    OK(rnn_model_add_node(model, "Neg", "y", "negative", NULL));
    OK(rnn_model_carry(model, "next", "h"));
    return model;
}

static void accumulate(const float *x, double *y) {
    double sums[WIDTH] = {0};
    for (int at = 0; at < STEPS * WIDTH; at++) y[at] = tanh(sums[at % WIDTH] += x[at]);
}

static const float *run(rnn_session *session, const float *x, Shape given, Shape wanted) {
    bind_input(session, "x", RNN_TYPE_F32, x, given);
    OK(rnn_session_run(session, RNN_CONTINUE));
    return copy_of_output(session, "y", RNN_TYPE_F32, wanted);
}

TEST(carried_pairs_become_the_models) {
    rnn_model *model = from_x_to_y(RNN_TYPE_F32), *part = accumulator();
    OK(rnn_model_add_model(model, part, "first", "x", ", between", 0));
    OK(rnn_model_add_model(model, part, "second", "between", ",y", 0));
    rnn_model_destroy(part);
    const char *name = NULL;
    OK(rnn_model_get_port_name(model, RNN_INPUT_PORT, 2, &name));
    assert_string_equal(name, "second/h");
    assert_int_equal(QUERY(rnn_model_query_port, model, RNN_INPUT_PORT, 2, RNN_PORT_CARRIED_WITH),
                     2);

    float *x = random_floats((int64_t)STEPS * WIDTH, 1), between[STEPS * WIDTH];
    double y[STEPS * WIDTH];
    accumulate(x, y);
    for (int at = 0; at < STEPS * WIDTH; at++) between[at] = (float)y[at];
    accumulate(between, y);
    model = saved_and_loaded(model);
    rnn_session *session = create_session(model, widest_isa(), 1);
    for (int at = 0; at < STEPS * WIDTH; at += WIDTH)
        assert_close("y", run(session, x + at, SHAPE(WIDTH), SHAPE(1, WIDTH)), y + at, WIDTH);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
    free(x);
}

TEST(a_part_runs_for_each_step) {
    rnn_model *model = from_x_to_y(RNN_TYPE_F32), *part = accumulator();
    OK(rnn_model_add_model(model, part, "part", "x", ",y", 1));
    rnn_model_destroy(part);
    assert_int_equal(QUERY(rnn_model_get_port_count, model, RNN_INPUT_PORT), 1);
    float *x = random_floats((int64_t)STEPS * WIDTH, 1);
    double y[STEPS * WIDTH];
    accumulate(x, y);
    model = saved_and_loaded(model);
    rnn_session *session = create_session(model, widest_isa(), 1);
    for (int steps = STEPS; steps > 0; steps -= 2)
        assert_close("y", run(session, x, SHAPE(steps, WIDTH), SHAPE(steps, 1, WIDTH)), y,
                     (int64_t)steps * WIDTH);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
    free(x);
}

TEST(a_model_is_added_to_itself) {
    rnn_model *model = from_x_to_y(RNN_TYPE_F32);
    OK(rnn_model_add_node(model, "Mul", "x,x", "y", NULL));
    rnn_session *earlier = create_session(model, widest_isa(), 1);
    OK(rnn_model_add_model(model, model, "again", "y", "z", 0));
    add_output(model, "z", RNN_TYPE_F32, ANY_SHAPE);
    rnn_session *session = create_session(model, widest_isa(), 1);
    assert_true(*run(earlier, (float[]){3}, SHAPE(1), SHAPE(1)) == 9);
    assert_true(*run(session, (float[]){3}, SHAPE(1), SHAPE(1)) == 9);
    assert_true(*(const float *)copy_of_output(session, "z", RNN_TYPE_F32, SHAPE(1)) == 81);
    rnn_session_destroy(earlier);
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

static const char *why_inexpressible(const Network *network) {
    for (const Layer *layer = network->layers; layer < network->layers + network->layer_count;
         layer++) {
        if (layer->cell == RNN_CELL_AUGRU || layer->cell == RNN_CELL_LBR_AUGRU) return "attention";
        if (layer->projection && WEIGHTS(layer->sides, RNN_INITIAL_HIDDEN)) return "a projection";
    }
    return NULL;
}

/* Frees the network. */
static void check_chain(Network *network, int flags) {
    const bool takes_tokens = network->layers[0].vocabulary != 0;
    rnn_model *model = from_x_to_y(takes_tokens ? RNN_TYPE_S32 : RNN_TYPE_F32);
    rnn_model *chain = build_model(network);
    OK(rnn_model_set_call_flags(chain, flags));
    const rnn_status status = rnn_model_add_model(model, chain, "chain", "x", "y", 0);
    if (why_inexpressible(network)) {
        REFUSED(status, RNN_UNSUPPORTED, "no ONNX node", "layer ", why_inexpressible(network));
    } else {
        OK(status);
        const bool rows_first = flags & RNN_BATCH_FIRST;
        const int outer = rows_first ? BATCH : STEPS, inner = rows_first ? STEPS : BATCH;
        const int width = network_width(network);
        const Shape shape =
            flags & ~RNN_BATCH_FIRST ? SHAPE(BATCH, width) : SHAPE(outer, inner, width);
        float *x = random_input(network, (int64_t)STEPS * BATCH);
        rnn_session *alone = create_session(chain, widest_isa(), 1);
        float *y = run_network(network, alone, STEPS, BATCH, x, NULL, flags);
        double *wanted = non_null(malloc(count_of(shape) * sizeof *wanted));
        for (int at = 0; at < count_of(shape); at++) wanted[at] = y[at];

        model = saved_and_loaded(model);
        rnn_session *session = create_session(model, widest_isa(), 1);
        int32_t ids[STEPS * BATCH];
        for (int at = 0; takes_tokens && at < COUNT(ids); at++) ids[at] = (int32_t)x[at];
        if (takes_tokens)
            bind_input(session, "x", RNN_TYPE_S32, ids, SHAPE(outer, inner));
        else
            bind_input(session, "x", RNN_TYPE_F32, x, SHAPE(outer, inner, network->inputs));
        OK(rnn_session_run(session, 0));
        assert_close("y", copy_of_output(session, "y", RNN_TYPE_F32, shape), wanted,
                     count_of(shape));
        rnn_session_destroy(session);
        rnn_session_destroy(alone);
        free(x);
        free(y);
        free(wanted);
    }
    rnn_model_destroy(chain);
    rnn_model_destroy(model);
    free_network(network);
}

static const int call_flags[] = {0,
                                 RNN_BATCH_FIRST,
                                 RNN_LAST_STEP,
                                 RNN_BATCH_FIRST | RNN_LAST_STEP,
                                 RNN_FINAL_STATE,
                                 RNN_BATCH_FIRST | RNN_FINAL_STATE};

TEST(a_random_chain_gives_what_it_gives_alone) {
    /* An OpenCL driver compiles each of them twice, as a chain and as a graph. */
    const int count = on_opencl() ? 40 : 300;
    FOR_EACH_SEED(seed, count) {
        seed_random(seed);
        Network network = random_network(false);
        check_chain(&network, call_flags[seed % COUNT(call_flags)]);
    }
}

TEST(every_activation_becomes_a_node) {
    FOR_EACH_SEED(seed, RNN_SOFTPLUS - RNN_IDENTITY + 1) {
        const int kind = RNN_IDENTITY + seed;
        seed_random(seed);
        Network network = {.inputs = WIDTH};
        add_normalization(&network, 0.25);
        if (kind != RNN_SOFTMAX && kind != RNN_LOG_SOFTMAX)
            add_recurrent(&network, RNN_CELL_LSTM, 6, 0, RNN_BIDIRECTIONAL_SUM)
                ->sides[1]
                .activations[CANDIDATE]
                .kind = kind;
        const bool has_beta = kind >= RNN_HARD_SIGMOID && kind <= RNN_AFFINE;
        const bool has_alpha = kind == RNN_RELU || (kind >= RNN_LEAKY_RELU && kind <= RNN_AFFINE);
        add_dense(&network, 7, kind)->sides[0].activations[OUTPUT] =
            (Activation){kind, has_alpha, 0.125, has_beta ? 0.75 : 0};
        check_chain(&network, call_flags[seed % 4]);
    }
}

static int64_t saved_size(const rnn_model *model) {
    OK(rnn_model_save(model, path));
    FILE *file = non_null(fopen(path, "rb"));
    fseek(file, 0, SEEK_END);
    const int64_t size = ftell(file);
    fclose(file);
    return size;
}

TEST(a_refused_call_changes_nothing) {
    rnn_model *model = from_x_to_y(RNN_TYPE_F32), *part = accumulator();
    OK(rnn_model_add_model(model, part, "taken", "x", ",y", 0));
    const int64_t size = saved_size(model);
    const rnn_status invalid = RNN_INVALID_ARGUMENT;
    REFUSED(rnn_model_add_model(NULL, part, "p", "x", "a,b", 0), invalid, "model");
    REFUSED(rnn_model_add_model(model, NULL, "p", "x", "a,b", 0), invalid, "part");
    REFUSED(rnn_model_add_model(model, part, NULL, "x", "a,b", 0), invalid, "name");
    REFUSED(rnn_model_add_model(model, part, "p", NULL, "a,b", 0), invalid, "inputs");
    REFUSED(rnn_model_add_model(model, part, "p", "x", NULL, 0), invalid, "outputs");
    REFUSED(rnn_model_add_model(model, part, "", "x", "a,b", 0), invalid, "name");
    REFUSED(rnn_model_add_model(model, part, "\xff", "x", "a,b", 0), invalid, "UTF-8");
    REFUSED(rnn_model_add_model(model, part, "p", "x", "a,b", 2), invalid, "each_step is 2");
    REFUSED(rnn_model_add_model(model, part, "p", "x,x", "a,b", 0), invalid, "inputs has 2 names");
    REFUSED(rnn_model_add_model(model, part, "p", "", "a,b", 1), invalid, "no name", "\"x\"");
    REFUSED(rnn_model_add_model(model, part, "p", "x", "a", 0), invalid, "\"negative\", \"y\"");
    REFUSED(rnn_model_add_model(model, part, "p", "x", "a,a", 1), invalid, "\"a\" twice");
    REFUSED(rnn_model_add_model(model, part, "p", "x", "a,y", 1), invalid, "\"y\" twice");
    REFUSED(rnn_model_add_model(model, part, "taken", "x", "a,b", 0), invalid, "\"taken/", "twice");

    rnn_model *other = from_x_to_y(RNN_TYPE_F32);
    REFUSED(rnn_model_add_model(model, other, "p", "x", "a", 0), invalid, "in the part", "\"y\"");
    add_input(other, "h", RNN_TYPE_F32, ANY_SHAPE);
    OK(rnn_model_add_node(other, "Add", "x,h", "y", NULL));
    OK(rnn_model_carry(other, "y", "h"));
    REFUSED(rnn_model_add_model(model, other, "p", "x", "", 1), invalid, "shape of its state");
    rnn_model_destroy(other);

    OK(rnn_model_create(WIDTH, &other));
    REFUSED(rnn_model_add_model(model, other, "p", "x", "a", 0), RNN_INVALID_STATE, "no layers");
    REFUSED(rnn_model_add_model(other, part, "p", "x", "a,b", 0), RNN_INVALID_STATE, "a chain");
    rnn_model_destroy(other);

    Network network = {.inputs = WIDTH};
    add_recurrent(&network, RNN_CELL_MGU, 2, 0, RNN_FORWARD)->sides[0].activations[GATE].kind =
        RNN_TANH;
    other = build_model(&network);
    REFUSED(rnn_model_add_model(model, other, "p", "x", "a", 0), RNN_UNSUPPORTED, "layer 0 (mgu)");
    rnn_model_destroy(other);
    free_network(&network);

    assert_int_equal(saved_size(model), size);
    rnn_model_destroy(model);
    rnn_model_destroy(part);
}

TEST(parts_nest_up_to_the_limit) {
    rnn_model *part = from_x_to_y(RNN_TYPE_F32);
    OK(rnn_model_add_node(part, "Neg", "x", "y", NULL));
    for (int depth = 2; depth <= 17; depth++) {
        rnn_model *model = from_x_to_y(RNN_TYPE_F32);
        const rnn_status status = rnn_model_add_model(model, part, "p", "x", "y", 1);
        rnn_model_destroy(part);
        if (depth == 17) {
            REFUSED(status, RNN_LIMIT_EXCEEDED, "depth of nested graphs");
            part = model;
        } else {
            OK(status);
            part = saved_and_loaded(model);
        }
    }
    rnn_model_destroy(part);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(carried_pairs_become_the_models),
        cmocka_unit_test(a_part_runs_for_each_step),
        cmocka_unit_test(a_model_is_added_to_itself),
        cmocka_unit_test(a_random_chain_gives_what_it_gives_alone),
        cmocka_unit_test(every_activation_becomes_a_node),
        cmocka_unit_test(a_refused_call_changes_nothing),
        cmocka_unit_test(parts_nest_up_to_the_limit),
    };
    return cmocka_run_group_tests(tests, create_file, remove_file);
}
