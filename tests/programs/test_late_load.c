/* A parent uses OpenMP and forks, and only the child loads the library, as a worker process might.
 * The child has no OpenMP threads, and must not wait for them.
 * usage: test_late_load LIBRARY DEMO_MODEL */
#include <rnn_c.h>

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#define RNN(function) ((__typeof__(&(function)))dlsym(library, #function))

enum { STEPS = 5000, LABELS = 67 };

static int run_a_large_call(char **arguments) {
    static int32_t tokens[STEPS];
    static float output[STEPS * LABELS];
    void *library = dlopen(arguments[1], RTLD_NOW);
    rnn_engine *engine = NULL;
    rnn_model *model = NULL;
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    rnn_session *session = NULL;
    int64_t threads = 0;
    return !library || RNN(rnn_engine_create)(RNN_ENGINE_CPU, 0, &engine) ||
           RNN(rnn_model_load)(arguments[2], NULL, &model) || RNN(rnn_options_create)(&options) ||
           RNN(rnn_options_set)(options, RNN_OPTION_THREADS, 2) ||
           RNN(rnn_plan_create)(engine, model, options, &plan) ||
           RNN(rnn_session_create)(plan, &session) ||
           RNN(rnn_execute_tokens)(session, STEPS, 1, tokens, STEPS, output,
                                   (int64_t)STEPS * LABELS, 0) ||
           RNN(rnn_session_query)(session, RNN_SESSION_LAST_THREADS, &threads) || threads != 1;
}

int main(int argc, char **argv) {
    _Atomic int threads = 0;
#pragma omp parallel num_threads(2)
    threads++;
    if (argc != 3 || threads != 2) return 2;
    if (fork() == 0) {
        alarm(60);
        _exit(run_a_large_call(argv));
    }
    int status = 1;
    wait(&status);
    return status != 0;
}
