/* The call whose output each committed model carries. It must never change. */
#ifndef FIXED_CALL_H
#define FIXED_CALL_H

#include "support.h"

enum { MOST_OUTPUTS = 256 };

/* Returns the number of outputs. */
static inline int64_t run_fixed_call(const rnn_model *model, float *output) {
    enum { STEPS = 3, BATCH = 2, POSITIONS = STEPS * BATCH };
    float input[64];
    int32_t tokens[POSITIONS];
    for (int at = 0; at < COUNT(input); at++) input[at] = (float)(at * 7 % 11) / 5 - 1;
    for (int at = 0; at < POSITIONS; at++) tokens[at] = at * 3 % 5;
    const int flags = (int)QUERY(rnn_model_query, model, RNN_MODEL_CALL_FLAGS);
    const int64_t inputs = QUERY(rnn_model_query, model, RNN_MODEL_INPUT_SIZE) * POSITIONS;
    const int64_t outputs = QUERY(rnn_model_query, model, RNN_MODEL_OUTPUT_SIZE) *
                            (flags & (RNN_LAST_STEP | RNN_FINAL_STATE) ? BATCH : POSITIONS);
    assert_true(inputs <= COUNT(input) && outputs <= MOST_OUTPUTS);

    rnn_session *session = create_session(model, RNN_ISA_PORTABLE, 1);
    if (QUERY(rnn_model_query, model, RNN_MODEL_USES_ATTENTION))
        OK(rnn_session_set_attention(session, (float[]){0, 0.25F, 1, 0.5F, 0.75F, 0.125F},
                                     POSITIONS));
    if (QUERY(rnn_model_query, model, RNN_MODEL_VOCABULARY_SIZE))
        OK(rnn_execute_tokens(session, STEPS, BATCH, tokens, inputs, output, outputs, flags));
    else
        OK(rnn_execute(session, STEPS, BATCH, input, inputs, output, outputs, flags));
    rnn_session_destroy(session);
    return outputs;
}

#endif
