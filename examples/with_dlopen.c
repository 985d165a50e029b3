/* Opens the library at run time, as a plug-in would, and runs a model that takes token ids.
 * It prints the index of the largest output at each step for which the model gives one.
 *
 *   cc with_dlopen.c $(pkg-config --cflags rnn_c) -o with_dlopen
 *   ./with_dlopen librnn_c.so.1 demo/pronounce.safetensors 2 0 19 */
#include <rnn_c.h>

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void *library;

static void stop(const char *message) {
    fprintf(stderr, "with_dlopen: %s\n", message);
    exit(1);
}

static void *find(const char *name) {
    void *function = dlsym(library, name);
    if (!function) stop(dlerror());
    return function;
}

/* The header gives each function's type, though the program is not linked against it. */
#define RNN(function) ((__typeof__(&(function)))find(#function))

static void check(rnn_status status) {
    if (status != RNN_OK) stop(RNN(rnn_last_error)());
}

int main(int argc, char **argv) {
    if (argc < 4) stop("usage: with_dlopen LIBRARY MODEL TOKEN...");
    library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (!library) stop(dlerror());

    rnn_engine *engine = NULL;
    rnn_model *model = NULL;
    rnn_plan *plan = NULL;
    rnn_session *session = NULL;
    int64_t width = 0;
    int64_t own_flags = 0;
    check(RNN(rnn_engine_create)(RNN_ENGINE_CPU, 0, &engine));
    check(RNN(rnn_model_load)(argv[2], NULL, &model));
    check(RNN(rnn_plan_create)(engine, model, NULL, &plan));
    check(RNN(rnn_session_create)(plan, &session));
    check(RNN(rnn_plan_query)(plan, RNN_PLAN_OUTPUT_SIZE, &width));
    check(RNN(rnn_plan_query)(plan, RNN_PLAN_CALL_FLAGS, &own_flags));

    const int64_t steps = argc - 3;
    const int64_t count = (own_flags & (RNN_LAST_STEP | RNN_FINAL_STATE) ? 1 : steps) * width;
    int32_t *tokens = calloc(steps, sizeof *tokens);
    float *output = calloc(count, sizeof *output);
    if (!tokens || !output) stop("out of memory");
    for (int64_t step = 0; step < steps; step++) {
        char *end = NULL;
        tokens[step] = (int32_t)strtol(argv[3 + step], &end, 10);
        if (*end) stop("a token must be a whole number");
    }
    check(RNN(rnn_execute_tokens)(session, steps, 1, tokens, steps, output, count, RNN_AS_MODEL));

    for (const float *row = output; row < output + count; row += width) {
        int64_t best = 0;
        for (int64_t index = 1; index < width; index++)
            if (row[index] > row[best]) best = index;
        printf("%lld\n", (long long)best);
    }

    free(output);
    free(tokens);
    RNN(rnn_session_destroy)(session);
    RNN(rnn_plan_destroy)(plan);
    RNN(rnn_model_destroy)(model);
    RNN(rnn_engine_destroy)(engine);
    return dlclose(library);
}
