/* What the examples share, such as how they end after an error. Each defines PROGRAM, its name,
 * before it includes this. */
#pragma once

#include <rnn_c.h>

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static inline _Noreturn void stop(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout);
    fputs(PROGRAM ": ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(1);
}

static inline void check(rnn_status status) {
    if (status != RNN_OK) stop("%s", rnn_last_error());
}

static inline void *allocate(int64_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) stop("out of memory");
    return memory;
}

/* On the CPU. */
static inline rnn_plan *plan_of(const rnn_model *model, int is_for_training) {
    rnn_engine *engine = NULL;
    rnn_options *options = NULL;
    rnn_plan *plan = NULL;
    check(rnn_engine_create(RNN_ENGINE_CPU, 0, &engine));
    check(rnn_options_create(&options));
    check(rnn_options_set(options, RNN_OPTION_TRAINING, is_for_training));
    check(rnn_plan_create(engine, model, options, &plan));
    rnn_options_destroy(options);
    rnn_engine_destroy(engine);
    return plan;
}
