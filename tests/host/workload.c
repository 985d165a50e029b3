#include "workload.h"

#ifndef _WIN32
#include <sys/wait.h>
#include <unistd.h>
#endif

Network workload_network = {.inputs = INPUTS};
rnn_model *workload_model;
static float *input;
static float *expected[MOST_ROWS + 1]; /* by batch size */

int build_workload(void **unused __attribute__((unused))) {
    add_recurrent(&workload_network, RNN_CELL_GRU, UNITS, 0, RNN_BIDIRECTIONAL_SUM);
    add_recurrent(&workload_network, RNN_CELL_LSTM, UNITS, 0, RNN_FORWARD);
    workload_model = build_model(&workload_network);
    input = random_input(&workload_network, (int64_t)STEPS * MOST_ROWS);
    rnn_session *session = create_session(workload_model, RNN_ISA_BEST, 1);
    for (int batch = 1; batch <= MOST_ROWS; batch += 4)
        expected[batch] = run_network(&workload_network, session, STEPS, batch, input, NULL, 0);
    rnn_session_destroy(session);
    return 0;
}

rnn_status run_and_compare(rnn_session *session, int64_t batch) {
    const int64_t count = STEPS * batch * UNITS;
    float *output = calloc(count, sizeof *output);
    rnn_status status =
        rnn_execute(session, STEPS, batch, input, STEPS * batch * INPUTS, output, count, 0);
    for (int64_t at = 0; status == RNN_OK && at < count; at++)
        if (output[at] != expected[batch][at]) status = RNN_INTERNAL_ERROR;
    free(output);
    return status;
}

bool is_right(rnn_session *session) {
    return run_and_compare(session, 1) == RNN_OK && run_and_compare(session, MOST_ROWS) == RNN_OK;
}

int64_t last_threads(const rnn_session *session) {
    return QUERY(rnn_session_query, session, RNN_SESSION_LAST_THREADS);
}

#ifndef _WIN32
int exit_status_of(int (*child)(rnn_session *), rnn_session *session) {
    const pid_t process = fork();
    if (process == 0) {
        alarm(60);
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        _exit(child(session));
    }
    int status = 0;
    waitpid(process, &status, 0);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}
#endif
