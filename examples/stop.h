/* How an example ends after an error. It defines PROGRAM, its name, before it includes this. */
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
