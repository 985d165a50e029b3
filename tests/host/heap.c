#include "heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

static _Atomic int64_t blocks, bytes, peak, number;
static int64_t first_refused, last_refused;
static atomic_bool is_refusing;

int64_t heap_blocks(void) { return blocks; }
int64_t heap_bytes(void) { return bytes; }
int64_t take_heap_peak(void) { return atomic_exchange(&peak, bytes); }

void start_refusing(int64_t next, int64_t first, int64_t last) {
    number = next;
    first_refused = first;
    last_refused = last;
    is_refusing = true;
}

int64_t stop_refusing(void) {
    is_refusing = false;
    return number;
}

static bool refuses(void) {
    if (!is_refusing) return false;
    const int64_t own = number++;
    if (own < first_refused || own > last_refused) return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block, int sign) {
    blocks += block ? sign : 0;
    bytes += sign * (int64_t)malloc_usable_size(block);
    if (bytes > peak) peak = bytes;
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t);
void *__libc_calloc(size_t, size_t);
void *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
void __libc_free(void *);

void *malloc(size_t size) { return refuses() ? NULL : counted(__libc_malloc(size), 1); }
void *calloc(size_t count, size_t size) {
    return refuses() ? NULL : counted(__libc_calloc(count, size), 1);
}
void *realloc(void *block, size_t size) {
    return refuses() ? NULL : counted(__libc_realloc(counted(block, -1), size), 1);
}
void *memalign(size_t alignment, size_t size) {
    return refuses() ? NULL : counted(__libc_memalign(alignment, size), 1);
}
void *aligned_alloc(size_t alignment, size_t size) { return memalign(alignment, size); }
int posix_memalign(void **block, size_t alignment, size_t size) {
    return (*block = memalign(alignment, size)) ? 0 : ENOMEM;
}
void free(void *block) { __libc_free(counted(block, -1)); }
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
