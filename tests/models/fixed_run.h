/* The two runs through its ports whose outputs each committed graph carries. They must never
 * change. They return the first refusal, so that they can try a damaged model too. */
#ifndef FIXED_RUN_H
#define FIXED_RUN_H

#include "fixed_call.h"

static inline rnn_status bind_fixed_input(rnn_engine *engine, const rnn_model *model, int64_t index,
                                          rnn_session *session) {
    static float input[64];
    for (int at = 0; at < COUNT(input); at++) input[at] = (float)(at * 7 % 11) / 5 - 1;
    if (QUERY(rnn_model_query_port, model, RNN_INPUT_PORT, index, RNN_PORT_CARRIED_WITH) != -1)
        return RNN_OK;
    const int64_t rank = QUERY(rnn_model_query_port, model, RNN_INPUT_PORT, index, RNN_PORT_RANK);
    const char *name = NULL;
    int64_t shape[8] = {0};
    rnn_tensor *tensor = NULL;
    OK(rnn_model_get_port_name(model, RNN_INPUT_PORT, index, &name));
    rnn_status status = rnn_model_get_port_shape(model, RNN_INPUT_PORT, index, shape, rank);
    for (int axis = 0; axis < rank; axis++)
        if (shape[axis] == -1) shape[axis] = 2;
    if (status == RNN_OK)
        status =
            rnn_tensor_wrap(engine, RNN_TYPE_F32, shape, NULL, rank, input, COUNT(input), &tensor);
    if (status == RNN_OK) status = rnn_session_bind_input(session, name, tensor);
    rnn_tensor_destroy(tensor);
    return status;
}

/* Takes only those of f32, and as many as there is room for. */
static inline rnn_status append_output(const rnn_model *model, int64_t index,
                                       const rnn_session *session, float *output, int64_t *count) {
    const char *name = NULL;
    rnn_tensor *tensor = NULL;
    OK(rnn_model_get_port_name(model, RNN_OUTPUT_PORT, index, &name));
    const rnn_status status = rnn_session_copy_output(session, name, &tensor);
    if (status != RNN_OK) return status;
    const int64_t rank = QUERY(rnn_tensor_query, tensor, RNN_TENSOR_RANK);
    int64_t shape[8];
    int64_t size = QUERY(rnn_tensor_query, tensor, RNN_TENSOR_TYPE) == RNN_TYPE_F32;
    void *data = NULL;
    OK(rnn_tensor_get_shape(tensor, shape, rank));
    OK(rnn_tensor_get_data(tensor, &data));
    for (int axis = 0; axis < rank; axis++) size *= shape[axis];
    for (int64_t at = 0; at < size && *count < MOST_OUTPUTS; at++)
        output[(*count)++] = ((float *)data)[at];
    rnn_tensor_destroy(tensor);
    return RNN_OK;
}

/* Without options it takes the portable path. */
static inline rnn_status run_fixed_ports(const rnn_model *model, const rnn_options *options,
                                         float *output, int64_t *count) {
    rnn_engine *engine = NULL;
    rnn_options *portable = NULL;
    rnn_plan *plan = NULL;
    rnn_session *session = NULL;
    OK(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    OK(rnn_options_create(&portable));
    OK(rnn_options_set(portable, RNN_OPTION_MAX_ISA, RNN_ISA_PORTABLE));
    rnn_status status = rnn_plan_create(engine, model, options ? options : portable, &plan);
    if (status == RNN_OK) status = rnn_session_create(plan, &session);
    const int64_t inputs = QUERY(rnn_model_get_port_count, model, RNN_INPUT_PORT);
    const int64_t outputs = QUERY(rnn_model_get_port_count, model, RNN_OUTPUT_PORT);
    for (int64_t index = 0; index < inputs && status == RNN_OK; index++)
        status = bind_fixed_input(engine, model, index, session);
    if (status == RNN_OK) status = rnn_session_run(session, 0);
    if (status == RNN_OK) status = rnn_session_run(session, RNN_CONTINUE);
    *count = 0;
    for (int64_t index = 0; index < outputs && status == RNN_OK; index++)
        status = append_output(model, index, session, output, count);
    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_options_destroy(portable);
    rnn_engine_destroy(engine);
    return status;
}

#endif
