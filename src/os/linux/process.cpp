#include "base/text.hpp"
#include "os/linux/kernel_file.hpp"
#include "os/posix/differences.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

namespace rnnc {

const char *trusted_variable(const char *name) { return secure_getenv(name); }

const char *const caches_in_home = "/.cache";

bool has_forked_since_exec() {
    constexpr unsigned forked_without_exec = 0x40; // Linux's PF_FORKNOEXEC
    const std::string status = kernel_file_text("/proc/self/stat");
    // The flags are the seventh field after the program's name, which may hold anything.
    const auto fields = split(std::string_view(status).substr(status.rfind(')') + 1), ' ');
    const int64_t flags = fields.size() > 7 ? parse_number<int64_t>(fields[7]).value_or(0) : 0;
    return (flags & forked_without_exec) != 0;
}

// glibc has the functions gettid and tgkill only from 2.30 on.
int64_t own_thread_id() { return syscall(SYS_gettid); }

void wait_until_uncounted(int64_t thread_id) {
    // Under a debugger the thread may stay, so the wait has an end.
    for (int turn = 0; turn < 1000 && syscall(SYS_tgkill, getpid(), thread_id, 0) == 0; ++turn)
        sched_yield();
}

} // namespace rnnc
