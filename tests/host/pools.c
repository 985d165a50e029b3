#include "pools.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stddef.h>

typedef struct {
    rnn_task_function task;
    void *argument;
    atomic_int tasks_left, threads_awaited;
} Batch;

static void *take_tasks(void *own) {
    Batch *batch = own;
    for (batch->threads_awaited--; batch->threads_awaited > 0;) sched_yield();
    while (batch->tasks_left-- > 0) batch->task(batch->argument);
    return NULL;
}

void run_none(void *pool, int32_t count, rnn_task_function task __attribute__((unused)),
              void *argument __attribute__((unused))) {
    Pool *own = pool;
    own->calls++;
    if (count > own->most_wanted) own->most_wanted = count;
}

void run_in_turn(void *pool, int32_t count, rnn_task_function task, void *argument) {
    run_none(pool, count, task, argument);
    for (int index = 0; index < count; index++) task(argument);
}

void run_side_by_side(void *pool, int32_t count, rnn_task_function task, void *argument) {
    run_none(pool, count, task, argument);
    const int available = ((const Pool *)pool)->threads;
    const int thread_count = count < available ? count : available;
    Batch batch = {task, argument, count, thread_count};
    pthread_t threads[MOST_POOL_THREADS];
    for (int at = 0; at < thread_count; at++)
        pthread_create(&threads[at], NULL, take_tasks, &batch);
    for (int at = 0; at < thread_count; at++) pthread_join(threads[at], NULL);
}
