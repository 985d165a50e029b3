/* A session beside the reference's states for the same network. */
#ifndef TRIAL_H
#define TRIAL_H

#include "network.h"

typedef struct {
    const Network *network;
    rnn_session *session;
    int batch;
    RowState *rows;
} Trial;

Trial start_trial(const Network *network, int isa, int threads);
Trial start_trial_on(const Network *network, const rnn_model *model, int isa, int threads);
void end_trial(Trial *trial);

/* One call on random input, whose output and final states must be the reference's. lengths may be
 * NULL; with them, the padding of the input holds NaN or impossible token ids. */
void check_call(Trial *trial, int steps, int batch, int flags, const int32_t *lengths);
/* The same with random lengths, 0 and `steps` among the likeliest. */
void check_ragged_call(Trial *trial, int steps, int batch, int flags);
void check_states(const Trial *trial);
void reset_reference(Trial *trial, int batch);

/* A few calls that reach the main paths, on every instruction set. Frees the network. */
void check_network(Network *network);

/* Random input and attention for plain calls: [steps, batch, inputs] and [steps, batch]. */
float *random_input(const Network *network, int64_t positions);
/* Returns the output, which the caller frees. Token ids are given as numbers. */
float *run_network(const Network *network, rnn_session *session, int steps, int batch,
                   const float *input, const float *attention, int flags);

#endif
