/* For programs that are not linked with the library. */
#ifndef LARGE_CALL_H
#define LARGE_CALL_H

#include <rnn_c.h>

#include <dlfcn.h>
#include <stddef.h>

#define RNN(function) ((__typeof__(&(function)))dlsym(library, #function))

/* Loads the library, runs the demo's model on a plan of two threads, and unloads it. Returns how
 * many threads the call had, or 0 if anything failed. */
static inline int64_t threads_of_a_large_call(const char *library_path, const char *model_path) {
    enum { STEPS = 20, BATCH = 40, POSITIONS = STEPS * BATCH, OUTPUTS = POSITIONS * 67 };
    static int32_t tokens[POSITIONS];
    static float output[OUTPUTS];
    void *library = dlopen(library_path, RTLD_NOW);
    if (!library) return 0;
    rnn_engine *engine = NULL;
    rnn_model *model = NULL;
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    rnn_session *session = NULL;
    int64_t threads = 0;
    const int failed =
        RNN(rnn_engine_create)(RNN_ENGINE_CPU, 0, &engine) ||
        RNN(rnn_model_load)(model_path, NULL, &model) || RNN(rnn_options_create)(&options) ||
        RNN(rnn_options_set)(options, RNN_OPTION_THREADS, 2) ||
        RNN(rnn_plan_create)(engine, model, options, &plan) ||
        RNN(rnn_session_create)(plan, &session) ||
        RNN(rnn_execute_tokens)(session, STEPS, BATCH, tokens, POSITIONS, output, OUTPUTS, 0) ||
        RNN(rnn_session_query)(session, RNN_SESSION_LAST_THREADS, &threads);
    RNN(rnn_session_destroy)(session);
    RNN(rnn_plan_destroy)(plan);
    RNN(rnn_options_destroy)(options);
    RNN(rnn_model_destroy)(model);
    RNN(rnn_engine_destroy)(engine);
    return dlclose(library) || failed ? 0 : threads;
}

#endif
