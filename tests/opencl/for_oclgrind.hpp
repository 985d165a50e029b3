// Oclgrind's check of uninitialised values loses track in two ways. It takes each fill or write by
// the host for a new buffer of that size, and it gives a buffer the marks of a released one that
// had its address. So under that check kernels do the host's writes, and no buffer is released.
#pragma once

#include "opencl/driver.hpp"

#include <map>

inline cl_int write_with_kernel(cl_command_queue queue, cl_mem target, cl_ulong offset, size_t size,
                                const void *bytes) {
    using namespace rnnc::opencl;
    static std::map<cl_context, cl_kernel>
        kernels; // never released, so each context stays distinct
    const auto context = ask<cl_context>(cl().GetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
    cl_kernel &kernel = kernels[context];
    if (kernel == nullptr) {
        const char *text = "kernel void move(global uchar *from, global uchar *to, ulong offset) {"
                           "    to[offset + get_global_id(0)] = from[get_global_id(0)]; }";
        cl_program program = cl().CreateProgramWithSource(context, 1, &text, nullptr);
        cl().BuildProgram(program, 0, nullptr, "", nullptr, nullptr);
        kernel = cl().CreateKernel(program, "move");
    }
    const Owned<cl_mem> source(
        cl().CreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, const_cast<void *>(bytes)));
    const std::array buffers{source.get(), target};
    for (const int at : {0, 1})
        cl().SetKernelArg(kernel, at, sizeof(void *), static_cast<const void *>(&buffers.at(at)));
    cl().SetKernelArg(kernel, 2, sizeof offset, &offset);
    cl().EnqueueNDRangeKernel(queue, kernel, 1, nullptr, &size, nullptr, 0, nullptr, nullptr);
    return cl().Finish.unchecked(queue);
}

inline void suit_the_check_of_uninitialized_values() {
    auto &driver = rnnc::opencl::cl();
    driver.ReleaseMemObject.unchecked = [](cl_mem) -> cl_int { return CL_SUCCESS; };
    driver.EnqueueWriteBuffer.unchecked = [](cl_command_queue queue, cl_mem target, cl_bool,
                                             size_t offset, size_t size, const void *bytes, cl_uint,
                                             const cl_event *, cl_event *) {
        return write_with_kernel(queue, target, offset, size, bytes);
    };
    // The engine fills with zeros alone.
    driver.EnqueueFillBuffer.unchecked = [](cl_command_queue queue, cl_mem target, const void *,
                                            size_t, size_t offset, size_t size, cl_uint,
                                            const cl_event *, cl_event *) {
        return write_with_kernel(queue, target, offset, size, std::vector<char>(size).data());
    };
}
