/* A model that is large enough for threads, with the results that one thread gives. */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include "trial.h"

enum { STEPS = 30, MOST_ROWS = 9, INPUTS = 64, UNITS = 128 };

extern Network workload_network;
extern rnn_model *workload_model;

/* A cmocka group's set-up. */
int build_workload(void **unused);

/* These two assert nothing, since cmocka's assertions belong to the main thread. Other bits than
 * one thread's are RNN_INTERNAL_ERROR. */
rnn_status run_and_compare(rnn_session *session, int64_t batch);
bool is_right(rnn_session *session);

int64_t last_threads(const rnn_session *session);

/* Of a child that calls the function, and is stopped if it hangs. */
int exit_status_of(int (*child)(rnn_session *), rnn_session *session);

#endif
