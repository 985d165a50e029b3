/* Thread pools as hosts might bring them. Each has the type rnn_pool_function. */
#ifndef POOLS_H
#define POOLS_H

#include <rnn_c.h>

enum { MOST_POOL_THREADS = 16 };

/* Their context. */
typedef struct {
    int threads;     /* how many the pool really has */
    int calls;       /* how often it was asked */
    int most_wanted; /* the largest count */
} Pool;

/* Starts its threads, lets them go together, and joins them. With too few, they take turns. */
void run_side_by_side(void *pool, int32_t count, rnn_task_function task, void *argument);
void run_in_turn(void *pool, int32_t count, rnn_task_function task, void *argument);
void run_none(void *pool, int32_t count, rnn_task_function task, void *argument);

#endif
