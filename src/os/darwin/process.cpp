#include "os/posix/differences.hpp"

#include <pthread.h>
#include <unistd.h>

#include <cstdlib>

namespace rnnc {

const char *trusted_variable(const char *name) {
    return issetugid() != 0 ? nullptr : std::getenv(name); // NOLINT(concurrency-mt-unsafe)
}

const char *const caches_in_home = "/Library/Caches";

// The answer matters only to GCC's OpenMP. LLVM's, which macOS uses, starts anew after a fork.
bool has_forked_since_exec() { return false; }

int64_t own_thread_id() { return pthread_mach_thread_np(pthread_self()); }

// Threads do not count against macOS's limit on processes.
void wait_until_uncounted(int64_t /*thread_id*/) {}

} // namespace rnnc
