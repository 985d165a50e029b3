// Builds each source once for an engine, and once for a machine by keeping its binary on disk.
#pragma once

#include "opencl/driver.hpp"
#include "opencl/tuning.hpp"

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace rnnc::opencl {

struct Kernel {
    Owned<cl_kernel> handle;
    Tuning tuning{};                // that it was built with
    int64_t most_items = 0;         // that the driver allows in a group of it
    mutable std::mutex arguments{}; // held from setting them until the launch is queued
};

// A source that depends on the size of a group. It is empty if that size will not do.
using SourceFor = std::function<std::string(const Tuning &)>;

class ProgramCache {
public:
    ProgramCache(cl_context context, cl_device_id device, const Tuning &tuning,
                 std::string preamble, std::string options);

    // With the tuning's groups, or with smaller ones if the driver says that it cannot have those.
    // Null where the source is empty.
    const Kernel *kernel(const SourceFor &source, const std::string &name);

private:
    struct Program {
        Owned<cl_program> handle;
        std::map<std::string, Kernel> kernels;
    };

    const Kernel *kernel_with(const Tuning &tuning, const SourceFor &source,
                              const std::string &name);
    Owned<cl_program> load_or_build(const std::string &source) const;
    Owned<cl_program> load(const std::string &binary) const;
    Owned<cl_program> build(const std::string &source) const;
    std::string binary_of(cl_program program) const;

    cl_context context_;
    cl_device_id device_;
    Tuning tuning_;
    bool has_built_ = false;
    std::string preamble_;
    std::string options_;
    std::filesystem::path folder_; // empty where no binaries are kept
    std::mutex mutex_;
    std::map<std::string, Program> programs_; // by source
};

} // namespace rnnc::opencl
