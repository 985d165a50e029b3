// Code that is not in the library's own file: another library's, opened at run time, and generated
// kernels, which a profiler knows only if it is told.
#pragma once

#include <cstddef>
#include <string>

namespace rnnc {

// It is never closed, since it may leave threads behind.
class SharedLibrary {
public:
    explicit SharedLibrary(const char *name);

    // Why it could not be opened; empty if it was.
    const std::string &problem() const { return problem_; }
    // Null if it is absent.
    void *find(const char *function) const;

private:
    void *handle_;
    std::string problem_;
};

void name_for_profiler(const void *code, size_t byte_count, const std::string &name);

} // namespace rnnc
