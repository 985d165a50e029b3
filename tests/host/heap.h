/* Stands in for malloc, to count what the process holds and to refuse what it asks for. */
#ifndef HEAP_H
#define HEAP_H

#include <stdint.h>

int64_t heap_blocks(void);
int64_t heap_bytes(void);
/* The most bytes that it has held since this was last asked. */
int64_t take_heap_peak(void);

/* Numbers the allocations from `next` on, and refuses those from `first` to `last`. */
void start_refusing(int64_t next, int64_t first, int64_t last);
/* Returns the number that the next allocation would have had. */
int64_t stop_refusing(void);

#endif
