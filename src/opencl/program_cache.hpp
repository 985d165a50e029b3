// Builds each source once for an engine, and once for a machine by keeping its binary on disk.
#pragma once

#include "opencl/binary_cache.hpp"
#include "opencl/driver.hpp"

#include <map>
#include <mutex>

namespace rnnc::opencl {

struct Kernel {
    Owned<cl_kernel> handle;
    mutable std::mutex arguments{}; // held from setting them until the launch is queued
};

class ProgramCache {
public:
    ProgramCache(cl_context context, cl_device_id device, std::string preamble,
                 std::string options);

    const Kernel &kernel(const std::string &source, const std::string &name);

private:
    struct Program {
        Owned<cl_program> handle;
        std::map<std::string, Kernel> kernels;
    };

    Owned<cl_program> load_or_build(const std::string &source) const;
    Owned<cl_program> load(const std::string &binary) const;
    Owned<cl_program> build(const std::string &source) const;
    std::string binary_of(cl_program program) const;

    cl_context context_;
    cl_device_id device_;
    std::string preamble_;
    std::string options_;
    BinaryCache disk_;
    std::mutex mutex_;
    std::map<std::string, Program> programs_; // by source
};

} // namespace rnnc::opencl
