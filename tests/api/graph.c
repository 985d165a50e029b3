#include "graph.h"

int64_t count_of(Shape shape) {
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++) count *= shape.sizes[axis];
    return count;
}

rnn_model *create_graph(void) {
    rnn_model *model = NULL;
    OK(rnn_model_create_graph(&model));
    return model;
}

void add_input(rnn_model *model, const char *name, int type, Shape shape) {
    OK(rnn_model_add_port(model, RNN_INPUT_PORT, name, type, shape.sizes, shape.rank));
}

void add_output(rnn_model *model, const char *name, int type, Shape shape) {
    OK(rnn_model_add_port(model, RNN_OUTPUT_PORT, name, type, shape.sizes, shape.rank));
}

void add_constant(rnn_model *model, const char *name, int type, const void *data, Shape shape) {
    rnn_tensor *tensor = wrap_shaped(type, data, shape);
    OK(rnn_model_add_constant(model, name, tensor));
    rnn_tensor_destroy(tensor);
}

rnn_tensor *wrap_shaped(int type, const void *data, Shape shape) {
    rnn_tensor *tensor = NULL;
    OK(rnn_tensor_wrap(test_engine(), type, shape.sizes, NULL, shape.rank, (void *)data,
                       count_of(shape), &tensor));
    return tensor;
}

void bind_input(rnn_session *session, const char *name, int type, const void *data, Shape shape) {
    rnn_tensor *tensor = wrap_shaped(type, data, shape);
    OK(rnn_session_bind_input(session, name, tensor));
    rnn_tensor_destroy(tensor);
}

void bind_output(rnn_session *session, const char *name, int type, void *data, Shape shape) {
    rnn_tensor *tensor = wrap_shaped(type, data, shape);
    OK(rnn_session_bind_output(session, name, tensor));
    rnn_tensor_destroy(tensor);
}

const void *copy_of_output(const rnn_session *session, const char *name, int type, Shape shape) {
    static rnn_tensor *copy;
    rnn_tensor_destroy(copy);
    OK(rnn_session_copy_output(session, name, &copy));
    assert_int_equal(QUERY(rnn_tensor_query, copy, RNN_TENSOR_TYPE), type);
    Shape got = {.rank = shape.rank};
    OK(rnn_tensor_get_shape(copy, got.sizes, got.rank));
    assert_memory_equal(&got, &shape, sizeof shape);
    void *data = NULL;
    OK(rnn_tensor_get_data(copy, &data));
    return data;
}

rnn_status set_carried(rnn_session *session, const char *name, int type, const void *data,
                       Shape shape) {
    rnn_tensor *tensor = wrap_shaped(type, data, shape);
    const rnn_status status = rnn_session_set_carried(session, name, tensor);
    rnn_tensor_destroy(tensor);
    return status;
}

rnn_status get_carried(const rnn_session *session, const char *name, int type, void *data,
                       Shape shape) {
    rnn_tensor *tensor = wrap_shaped(type, data, shape);
    const rnn_status status = rnn_session_get_carried(session, name, tensor);
    rnn_tensor_destroy(tensor);
    return status;
}
