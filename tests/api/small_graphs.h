/* The smallest graphs that show the rules of ports, for the two suites of those. */
#ifndef SMALL_GRAPHS_H
#define SMALL_GRAPHS_H

#include "graph.h"

#define EXPECT_FLOATS(got, ...)                                                                    \
    assert_memory_equal(got, ((float[]){__VA_ARGS__}), sizeof((float[]){__VA_ARGS__}))

/* y = operator(inputs), where each input is one letter of `names`, of any shape. */
static inline rnn_model *one_node(const char *operator_name, const char *names, int type,
                                  const char *attributes) {
    rnn_model *model = create_graph();
    for (const char *name = names; *name; name++)
        if (*name != ',') add_input(model, (char[]){*name, 0}, type, ANY_SHAPE);
    add_output(model, "y", type, ANY_SHAPE);
    OK(rnn_model_add_node(model, operator_name, names, "y", attributes));
    return model;
}

/* Destroys the model, which the session must not need. */
static inline rnn_session *session_of(rnn_model *model) {
    rnn_session *session = create_session(model, RNN_ISA_BEST, 1);
    rnn_model_destroy(model);
    return session;
}

/* y = x + total, and that is the next total. */
static inline rnn_model *accumulator(void) {
    rnn_model *model = create_graph();
    add_input(model, "x", RNN_TYPE_F32, SHAPE(-1, 2));
    add_input(model, "total", RNN_TYPE_F32, SHAPE(-1, 2));
    add_output(model, "next", RNN_TYPE_F32, ANY_SHAPE);
    add_output(model, "y", RNN_TYPE_F32, SHAPE(-1, 2));
    OK(rnn_model_add_node(model, "Add", "x, total", "y", NULL));
    OK(rnn_model_add_node(model, "Identity", "y", "next", NULL));
    OK(rnn_model_carry(model, "next", "total"));
    return model;
}

static inline void check_port(const rnn_model *model, int side, int index, const char *name,
                              int type, Shape shape, int partner) {
    const char *got = NULL;
    OK(rnn_model_get_port_name(model, side, index, &got));
    assert_string_equal(got, name);
    assert_int_equal(QUERY(rnn_model_query_port, model, side, index, RNN_PORT_TYPE), type);
    assert_int_equal(QUERY(rnn_model_query_port, model, side, index, RNN_PORT_RANK), shape.rank);
    assert_int_equal(QUERY(rnn_model_query_port, model, side, index, RNN_PORT_CARRIED_WITH),
                     partner);
    Shape declared = {.rank = shape.rank};
    const rnn_status status =
        rnn_model_get_port_shape(model, side, index, declared.sizes, shape.rank);
    if (shape.rank == -1)
        REFUSED(status, RNN_INVALID_STATE, "does not say the shape", name);
    else
        OK(status);
    assert_memory_equal(&declared, &shape, sizeof shape);
}

#endif
