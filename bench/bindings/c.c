/* Prints samples of the smallest streaming call's nanoseconds, for as many seconds as given. */
#include <rnn_c.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 1000 };

static void check(rnn_status status) {
    if (status == RNN_OK) return;
    fprintf(stderr, "%s\n", rnn_last_error());
    exit(1);
}

static int64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    rnn_engine *engine = NULL;
    rnn_model *model = NULL;
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    rnn_session *session = NULL;
    check(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    check(rnn_model_create(1, &model));
    check(rnn_model_add_recurrent(model, RNN_CELL_LSTM, 1, 0, RNN_FORWARD));
    check(rnn_model_initialize_weights(model, 1));
    check(rnn_options_create(&options));
    check(rnn_options_set(options, RNN_OPTION_THREADS, 1));
    check(rnn_plan_create(engine, model, options, &plan));
    check(rnn_session_create(plan, &session));

    const float input = 0.25F;
    float output = 0;
    for (const int64_t end = now() + (int64_t)(strtod(argv[1], NULL) * 1e9); now() < end;) {
        const int64_t start = now();
        for (int call = 0; call < CALLS; call++)
            check(rnn_execute(session, 1, 1, &input, 1, &output, 1, RNN_CONTINUE));
        printf("%f\n", (double)(now() - start) / (double)CALLS);
    }

    rnn_session_destroy(session);
    rnn_plan_destroy(plan);
    rnn_options_destroy(options);
    rnn_model_destroy(model);
    rnn_engine_destroy(engine);
    return 0;
}
