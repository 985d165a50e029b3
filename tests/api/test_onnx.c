/* ONNX files that are damaged or ask for too much, written here byte by byte. tests/peers has those
 * that ONNX's own tools can make. */
#include "graph.h"
#include "tensor_file.h"

/* A protobuf message. Each function that is given one takes it over. */
typedef struct {
    char *bytes;
    size_t size;
    size_t capacity;
} Message;

static void put_bytes(Message *message, const void *bytes, size_t size) {
    if (message->size + size >= message->capacity) { /* a sanitizer's realloc always copies */
        message->capacity = 2 * (message->size + size) + 1;
        message->bytes = non_null(realloc(message->bytes, message->capacity));
    }
    if (size) memcpy(message->bytes + message->size, bytes, size);
    message->size += size;
}

static void put_varint(Message *message, uint64_t value) {
    do put_bytes(message, &(uint8_t){(value & 127) | (value > 127 ? 128 : 0)}, 1);
    while (value >>= 7);
}

static void put_integer(Message *message, int field, int64_t value) {
    put_varint(message, field << 3);
    put_varint(message, value);
}

static void put_field(Message *message, int field, const void *bytes, size_t size) {
    put_varint(message, field << 3 | 2);
    put_varint(message, size);
    put_bytes(message, bytes, size);
}

static void put_text(Message *message, int field, const char *text) {
    put_field(message, field, text, strlen(text));
}

static Message with(Message message, int field, Message inner) {
    put_field(&message, field, inner.bytes, inner.size);
    free(inner.bytes);
    return message;
}

static const Message nothing = {NULL, 0, 0};
enum {
    NODE = 1,
    INITIALIZER = 5,
    INPUT = 11,
    OUTPUT_PORT = 12,
    F32 = 1,
    S64 = 7,
    BOOL = 9,
    WIDTH = 3,
    UNITS = 2
};

static Message named(const char *name) {
    Message message = nothing;
    put_text(&message, 1, name);
    return message;
}

/* Each input's name is one letter. */
static Message node(const char *kind, const char *inputs, const char *output) {
    Message message = nothing;
    for (const char *name = inputs; *name; name++) put_field(&message, 1, name, 1);
    put_text(&message, 2, output);
    put_text(&message, 4, kind);
    return message;
}

static Message tensor(const char *name, int type, const int64_t *shape, int rank, const void *data,
                      size_t size) {
    Message message = nothing;
    for (int axis = 0; axis < rank; axis++) put_integer(&message, 1, shape[axis]);
    put_integer(&message, 2, type);
    put_text(&message, 8, name);
    put_field(&message, 9, data, size);
    return message;
}

static Network network;
static rnn_model *model;

/* y = RNN(x, weights, r), where `weights` is "w" or something that the caller adds. */
static Message graph_reading(const char *weights) {
    free_network(&network);
    network = (Network){.inputs = WIDTH};
    Layer *layer = add_recurrent(&network, RNN_CELL_VANILLA, UNITS, 0, RNN_FORWARD);
    remove_weights(layer, RNN_INPUT_BIAS);
    remove_weights(layer, RNN_HIDDEN_BIAS);
    Message width = nothing;
    Message type = nothing;
    put_integer(&width, 1, WIDTH);
    put_integer(&type, 1, F32);
    type = with(type, 2, with(with(with(nothing, 1, nothing), 1, nothing), 1, width));
    Message graph = with(nothing, INPUT, with(named("x"), 2, with(nothing, 1, type)));
    graph = with(graph, OUTPUT_PORT, named("y"));
    graph = with(graph, INITIALIZER,
                 tensor("w", F32, (int64_t[]){1, UNITS, WIDTH}, 3,
                        WEIGHTS(layer->sides, RNN_INPUT_WEIGHTS), sizeof(float[UNITS][WIDTH])));
    graph = with(graph, INITIALIZER,
                 tensor("r", F32, (int64_t[]){1, UNITS, UNITS}, 3,
                        WEIGHTS(layer->sides, RNN_HIDDEN_WEIGHTS), sizeof(float[UNITS][UNITS])));
    return with(graph, NODE, node("RNN", (char[]){'x', weights[0], 'r', 0}, "y"));
}

static Message file_of(Message graph, int opset) {
    Message file = nothing;
    Message version = nothing;
    put_integer(&file, 1, 9);
    put_integer(&version, 2, opset);
    return with(with(file, 7, graph), 8, version);
}

static rnn_status load_file(Message file) {
    const rnn_status status = rnn_model_load_memory(file.bytes, (int64_t)file.size, NULL, &model);
    free(file.bytes);
    return status;
}

static rnn_status load_graph(Message graph) { return load_file(file_of(graph, 17)); }

TEST(a_node_loads_in_the_stated_opsets) {
    for (int opset = 7; opset <= 29; opset++) {
        OK(load_file(file_of(graph_reading("w"), opset)));
        check_loaded(&network, model);
    }
    REFUSED(load_file(file_of(graph_reading("w"), 6)), RNN_UNSUPPORTED, "opset 6", "7 to 29");
    REFUSED(load_file(file_of(graph_reading("w"), 30)), RNN_UNSUPPORTED, "opset 30");
}

TEST(a_file_cut_off_anywhere_is_refused_and_no_changed_byte_does_harm) {
    /* The numbers of a tensor this large are left in the file until they are needed. */
    static const char zeros[4400];
    Message graph =
        with(graph_reading("v"), INITIALIZER,
             tensor("z", F32, (int64_t[]){sizeof zeros / sizeof(float)}, 1, zeros, sizeof zeros));
    graph = with(graph, NODE, node("Identity", "w", "v"));
    const Message file = file_of(graph, 17);
    for (size_t at = 1; at < file.size; at++) {
        if (at + 64 < file.size && memcmp(file.bytes + at, zeros, 64) == 0) continue;
        REFUSED(rnn_model_load_memory(file.bytes, (int64_t)at, NULL, &model), RNN_BAD_FILE,
                "cut off");
        for (int bit = 0; bit < 8; bit++) {
            ((uint8_t *)file.bytes)[at] ^= 1 << bit;
            const rnn_status status =
                rnn_model_load_memory(file.bytes, (int64_t)file.size, NULL, &model);
            assert_true(status == RNN_OK || status == RNN_BAD_FILE || status == RNN_UNSUPPORTED ||
                        status == RNN_LIMIT_EXCEEDED);
            rnn_model_destroy(model);
            ((uint8_t *)file.bytes)[at] ^= 1 << bit;
        }
    }
    free(file.bytes);
}

TEST(a_graph_that_makes_no_sense_is_refused) {
    REFUSED(load_graph(graph_reading("v")), RNN_BAD_FILE, "\"v\", which nothing defines");
    REFUSED(load_graph(with(graph_reading("w"), NODE, node("Identity", "r", "w"))), RNN_BAD_FILE,
            "\"w\" twice");
    REFUSED(load_graph(with(graph_reading("v"), NODE, node("Identity", "y", "v"))), RNN_BAD_FILE,
            "depends on its own output");
    REFUSED(load_graph(graph_reading("r")), RNN_BAD_FILE, "read 2 numbers, but its input has 3");
    REFUSED(load_graph(with(graph_reading("v"), INITIALIZER,
                            tensor("v", F32, (int64_t[]){1 << 20, 1 << 20}, 2, "four", 4))),
            RNN_BAD_FILE, "\"v\"", "has 4 bytes");
}

/* Loading gives up on it early, and leaves it to the first run. */
static rnn_status run_graph(Message graph) {
    OK(load_graph(graph));
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    rnn_model_destroy(model);
    bind_input(session, "x", RNN_TYPE_F32, (float[WIDTH]){0}, SHAPE(1, 1, WIDTH));
    const rnn_status status = rnn_session_run(session, 0);
    rnn_session_destroy(session);
    return status;
}

TEST(a_small_file_cannot_ask_for_much) {
    const int64_t huge[] = {1 << 15, 1 << 15};
    Message graph = with(graph_reading("v"), INITIALIZER,
                         tensor("s", S64, (int64_t[]){2}, 1, huge, sizeof huge));
    REFUSED(run_graph(with(graph, NODE, node("ConstantOfShape", "s", "v"))), RNN_LIMIT_EXCEEDED,
            "2^28");

    Message axis = named("axis");
    put_integer(&axis, 20, 2);
    graph = with(graph_reading("N"), NODE, node("Identity", "w", "A"));
    for (int step = 0; step < 'N' - 'A'; step++) {
        const char name = (char)('A' + step);
        Message larger = node("Concat", (char[]){name, name, name, name, name, name, 0},
                              (char[]){(char)(name + 1), 0});
        put_field(&larger, 5, axis.bytes, axis.size);
        graph = with(graph, NODE, larger);
    }
    free(axis.bytes);
    REFUSED(run_graph(graph), RNN_LIMIT_EXCEEDED, "Concat", "limit");

    graph = nothing;
    for (int depth = 0; depth < 16; depth++)
        graph = with(nothing, NODE,
                     with(node("If", "c", "z"), 5, with(named("then_branch"), 6, graph)));
    REFUSED(load_graph(graph), RNN_LIMIT_EXCEEDED, "nested graphs is 17");

    graph = with(nothing, NODE, nothing);
    for (int doubled = 0; doubled <= 20; doubled++) {
        char *copy = memcpy(non_null(malloc(graph.size)), graph.bytes, graph.size);
        put_bytes(&graph, copy, graph.size);
        free(copy);
    }
    REFUSED(load_graph(graph), RNN_LIMIT_EXCEEDED, "number of nodes", "1048576");
}

TEST(a_long_way_to_the_weights_needs_no_deep_stack) {
    enum { LENGTH = 50000 };
    Message graph = graph_reading("v");
    char name[16] = "w";
    for (int step = 1; step <= LENGTH; step++) {
        Message next = named(name);
        snprintf(name, sizeof name, step < LENGTH ? "w%d" : "v", step);
        put_text(&next, 2, name);
        put_text(&next, 4, "Identity");
        graph = with(graph, NODE, next);
    }
    OK(load_graph(graph));
    check_loaded(&network, model);
    free_network(&network);
}

static Message port(const char *name, int type) {
    Message element = nothing;
    put_integer(&element, 1, type);
    return with(named(name), 2, with(nothing, 1, element));
}

TEST(a_loop_runs_through_ports_and_cannot_turn_without_end) {
    Message body = with(nothing, NODE, node("Add", "sx", "t"));
    body = with(with(body, INPUT, port("i", S64)), INPUT, port("c", BOOL));
    body = with(body, INPUT, port("s", F32));
    body = with(with(body, OUTPUT_PORT, port("c", BOOL)), OUTPUT_PORT, port("t", F32));
    Message attribute = with(named("body"), 6, body);
    put_integer(&attribute, 20, 5);
    Message loop = node("Loop", "n", "y");
    put_text(&loop, 1, "");
    put_text(&loop, 1, "x");
    Message graph = with(nothing, NODE, with(loop, 5, attribute));
    graph = with(with(graph, INPUT, port("n", S64)), INPUT, port("x", F32));
    OK(load_graph(with(graph, OUTPUT_PORT, port("y", F32))));
    assert_int_equal(QUERY(rnn_model_query, model, RNN_MODEL_NODE_COUNT), 1);

    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    int64_t turns = INT64_MAX;
    bind_input(session, "n", RNN_TYPE_S64, &turns, SCALAR);
    bind_input(session, "x", RNN_TYPE_F32, (float[]){1.5F}, SCALAR);
    REFUSED(rnn_session_run(session, 0), RNN_LIMIT_EXCEEDED, "Loop", "1048576");
    for (turns = 0; turns < 3; turns++) {
        OK(rnn_session_run(session, 0));
        const float *y = copy_of_output(session, "y", RNN_TYPE_F32, SCALAR);
        assert_true(*y == 1.5F * (float)(turns + 1));
    }
    rnn_session_destroy(session);
    rnn_model_destroy(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_node_loads_in_the_stated_opsets),
        cmocka_unit_test(a_file_cut_off_anywhere_is_refused_and_no_changed_byte_does_harm),
        cmocka_unit_test(a_graph_that_makes_no_sense_is_refused),
        cmocka_unit_test(a_small_file_cannot_ask_for_much),
        cmocka_unit_test(a_long_way_to_the_weights_needs_no_deep_stack),
        cmocka_unit_test(a_loop_runs_through_ports_and_cannot_turn_without_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
