#include "posix.h"

#include "glob.h"

#include <direct.h>
#include <io.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xmmintrin.h>

static uint64_t random_state;

void srand48(long seed) { random_state = (uint64_t)(uint32_t)seed << 16 | 0x330E; }

double drand48(void) {
    const uint64_t modulus = 1ULL << 48;
    random_state = (random_state * 0x5DEECE66DULL + 0xB) % modulus;
    return (double)random_state / (double)modulus;
}

char *mkdtemp(char *pattern) { return _mktemp(pattern) && _mkdir(pattern) == 0 ? pattern : NULL; }

void *memmem(const void *bytes, size_t size, const void *part, size_t part_size) {
    for (size_t at = 0; at + part_size <= size; at++)
        if (memcmp((const char *)bytes + at, part, part_size) == 0) return (char *)bytes + at;
    return NULL;
}

int setenv(const char *name, const char *value, int overwrite) {
    return !overwrite && getenv(name) ? 0 : _putenv_s(name, value);
}

int unsetenv(const char *name) { return _putenv_s(name, ""); }

/* MXCSR has an exception's mask seven bits above its flag. */
int feenableexcept(int exceptions) {
    _mm_setcsr(_mm_getcsr() & ~_MM_EXCEPT_MASK & ~((unsigned)exceptions << 7));
    return 0;
}

int fedisableexcept(int exceptions) {
    _mm_setcsr(_mm_getcsr() | (unsigned)exceptions << 7);
    return 0;
}

static void add_matches(const char *pattern, glob_t *found) {
    const char *star = strchr(pattern, '*');
    if (!star) {
        char **paths = realloc((void *)found->gl_pathv, (found->gl_pathc + 2) * sizeof *paths);
        if (!paths) abort();
        paths[found->gl_pathc++] = _strdup(pattern);
        paths[found->gl_pathc] = NULL;
        found->gl_pathv = paths;
        return;
    }
    const char *name = star;
    while (name != pattern && name[-1] != '/') name--;
    const char *rest = star + strcspn(star, "/");
    char path[1024];
    snprintf(path, sizeof path, "%.*s", (int)(rest - pattern), pattern);
    struct _finddata_t entry;
    const intptr_t listing = _findfirst(path, &entry);
    if (listing == -1) return;
    do {
        snprintf(path, sizeof path, "%.*s%s%s", (int)(name - pattern), pattern, entry.name, rest);
        if (entry.name[0] != '.') add_matches(path, found);
    } while (_findnext(listing, &entry) == 0);
    _findclose(listing);
}

int glob(const char *pattern, int flags, void *on_error, glob_t *found) {
    *found = (glob_t){0, NULL};
    if (flags != 0 || on_error) return 1;
    add_matches(pattern, found);
    return found->gl_pathc == 0;
}

void globfree(glob_t *found) {
    for (size_t at = 0; at < found->gl_pathc; at++) free(found->gl_pathv[at]);
    free((void *)found->gl_pathv);
}
