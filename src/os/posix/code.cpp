#include "os/code.hpp"

#include "os/descriptor.hpp"

#include <dlfcn.h>
#include <fcntl.h>

#include <cinttypes>
#include <cstdio>

namespace rnnc {

SharedLibrary::SharedLibrary(const char *name)
    : handle_(dlopen(name, RTLD_NOW | RTLD_LOCAL)), problem_(handle_ != nullptr ? "" : dlerror()) {}

void *SharedLibrary::find(const char *function) const {
    return handle_ != nullptr ? dlsym(handle_, function) : nullptr;
}

void name_for_profiler(const void *code, size_t byte_count, const std::string &name) {
    // perf fixes this path. Others can write to /tmp, so a link there is not followed.
    const Descriptor map(open(concat("/tmp/perf-", getpid(), ".map").c_str(),
                              O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600));
    if (map.number >= 0)
        dprintf(map.number, "%" PRIxPTR " %zx %s\n", reinterpret_cast<uintptr_t>(code), byte_count,
                name.c_str());
}

} // namespace rnnc
