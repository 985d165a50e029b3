// One device in one context: its limits, its memory and its programs. Any thread may use it.
#pragma once

#include "opencl/program_cache.hpp"
#include "opencl/tuning.hpp"

namespace rnnc::opencl {

// Of all platforms, with the GPUs first. Empty where there is no loader.
std::vector<cl_device_id> list_devices();

class Device {
public:
    // Only tests name a tuning.
    Device(Owned<cl_context> context, cl_device_id id, std::optional<Tuning> tuning = {});

    cl_context context() const { return context_.get(); }
    std::string describe() const;

    // Kernels count elements in an int. This refuses more than that, or than one buffer may hold.
    void check_fits(int64_t count, int64_t element_bytes) const;
    // Refuses work that cannot be cut into launches, if the driver would end its loops early.
    void check_turns(int64_t turns, std::string_view work) const;
    Owned<cl_mem> allocate(int64_t count, int64_t element_bytes,
                           const void *contents = nullptr) const;
    Owned<cl_command_queue> create_queue() const;

    // The source follows kernels/basics.cl. The kernel lives as long as the device.
    const Kernel &kernel(const std::string &source, const std::string &name) const {
        return *programs_.kernel([&](const Tuning & /*any*/) { return source; }, name);
    }
    const Kernel *kernel_if_any(const SourceFor &source, const std::string &name) const {
        return programs_.kernel(source, name);
    }

    cl_device_id id;
    const int64_t local_bytes;
    const int64_t largest_buffer_bytes;
    const Tuning tuning; // with the largest groups; each kernel has its own
    const Capacity capacity;
    const int64_t compute_units = capacity.compute_units;

private:
    Owned<cl_context> context_;
    mutable ProgramCache programs_;
};

} // namespace rnnc::opencl
