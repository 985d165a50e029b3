// Code that is not in the library's own file: another library's, opened at run time, and generated
// kernels, which a profiler knows only if it is told.
#pragma once

#include <cstddef>
#include <string>

namespace rnnc {

// OpenCL's loader, and what installs it.
#ifdef _WIN32
inline constexpr const char *opencl_loader = "OpenCL.dll";
inline constexpr const char *opencl_loader_source = "the OpenCL runtime of your GPU's maker";
#else
inline constexpr const char *opencl_loader = "libOpenCL.so.1";
inline constexpr const char *opencl_loader_source = "ocl-icd-libopencl1";
#endif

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
