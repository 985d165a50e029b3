/* A parent uses OpenMP and forks, and only the child loads the library, as a worker process might.
 * The child has no OpenMP threads, and must not wait for them.
 * usage: test_late_load LIBRARY DEMO_MODEL */
#include "large_call.h"

#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    _Atomic int threads = 0;
#pragma omp parallel num_threads(2)
    threads++;
    if (argc != 3 || threads != 2) return 2;
    if (fork() == 0) {
        alarm(60);
        _exit(threads_of_a_large_call(argv[1], argv[2]) != 1);
    }
    int status = 1;
    wait(&status);
    return status != 0;
}
