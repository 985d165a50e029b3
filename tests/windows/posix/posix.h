/* What the suites use of POSIX and glibc, and MinGW lacks. Every suite starts with this. */
#ifndef POSIX_H
#define POSIX_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* With POSIX's own numbers, so that the sweeps meet the same networks as on Linux. */
void srand48(long seed);
double drand48(void);

char *mkdtemp(char *pattern);
char *basename(char *path);
void *memmem(const void *bytes, size_t size, const void *part, size_t part_size);
int setenv(const char *name, const char *value, int overwrite);
int unsetenv(const char *name);
int feenableexcept(int exceptions);
int fedisableexcept(int exceptions);

#ifdef __cplusplus
}
#endif
#endif
