// OpenCL's functions, from an ICD loader that is opened at run time, so that the library also loads
// where there is none. Each call's status is checked here.
#pragma once

#include "base/error.hpp"
#include "rnn_c_opencl.h"

#include <memory>

namespace rnnc::opencl {

// Empty if the loader is there; otherwise why it is not.
const std::string &loader_problem();
void *find_in_loader(const char *name);
void check(cl_int status, const char *function);

template <class Signature>
struct Function;

template <class Result, class... Parameters>
struct Function<Result(Parameters...)> {
    // One that makes an object takes all its arguments but the last, which is for its status.
    template <class... Arguments>
    auto operator()(Arguments... arguments) const {
        if constexpr (std::is_same_v<Result, cl_int>) {
            check(unchecked(arguments...), name);
        } else {
            cl_int status = CL_SUCCESS;
            Result made = unchecked(arguments..., &status);
            check(status, name);
            return made;
        }
    }

    const char *name;
    Result (*unchecked)(Parameters...) =
        reinterpret_cast<Result (*)(Parameters...)>(find_in_loader(name));
};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member
#define RNN_FUNCTION(name)                                                                         \
    Function<decltype(::cl##name)> name { "cl" #name }
// NOLINTEND(bugprone-macro-parentheses)
struct Driver {
    RNN_FUNCTION(BuildProgram);
    RNN_FUNCTION(CreateBuffer);
    RNN_FUNCTION(CreateCommandQueue);
    RNN_FUNCTION(CreateContext);
    RNN_FUNCTION(CreateKernel);
    RNN_FUNCTION(CreateProgramWithBinary);
    RNN_FUNCTION(CreateProgramWithSource);
    RNN_FUNCTION(EnqueueBarrierWithWaitList);
    RNN_FUNCTION(EnqueueFillBuffer);
    RNN_FUNCTION(EnqueueMarkerWithWaitList);
    RNN_FUNCTION(EnqueueNDRangeKernel);
    RNN_FUNCTION(EnqueueReadBuffer);
    RNN_FUNCTION(EnqueueWriteBuffer);
    RNN_FUNCTION(Finish);
    RNN_FUNCTION(Flush);
    RNN_FUNCTION(GetCommandQueueInfo);
    RNN_FUNCTION(GetContextInfo);
    RNN_FUNCTION(GetDeviceIDs);
    RNN_FUNCTION(GetDeviceInfo);
    RNN_FUNCTION(GetEventInfo);
    RNN_FUNCTION(GetKernelWorkGroupInfo);
    RNN_FUNCTION(GetMemObjectInfo);
    RNN_FUNCTION(GetPlatformIDs);
    RNN_FUNCTION(GetProgramBuildInfo);
    RNN_FUNCTION(GetProgramInfo);
    RNN_FUNCTION(ReleaseCommandQueue);
    RNN_FUNCTION(ReleaseContext);
    RNN_FUNCTION(ReleaseEvent);
    RNN_FUNCTION(ReleaseKernel);
    RNN_FUNCTION(ReleaseMemObject);
    RNN_FUNCTION(ReleaseProgram);
    RNN_FUNCTION(RetainCommandQueue);
    RNN_FUNCTION(RetainContext);
    RNN_FUNCTION(RetainMemObject);
    RNN_FUNCTION(SetKernelArg);
};
#undef RNN_FUNCTION

// Only tests change it.
Driver &cl();

// Nothing can be done about a release that fails.
struct Release {
    void operator()(cl_command_queue queue) const { cl().ReleaseCommandQueue.unchecked(queue); }
    void operator()(cl_context context) const { cl().ReleaseContext.unchecked(context); }
    void operator()(cl_event event) const { cl().ReleaseEvent.unchecked(event); }
    void operator()(cl_kernel kernel) const { cl().ReleaseKernel.unchecked(kernel); }
    void operator()(cl_mem memory) const { cl().ReleaseMemObject.unchecked(memory); }
    void operator()(cl_program program) const { cl().ReleaseProgram.unchecked(program); }
};

template <class Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release>;

// ask<cl_uint>(cl().GetDeviceInfo, device, CL_DEVICE_MAX_COMPUTE_UNITS)
template <class Answer, class Get, class... Keys>
Answer ask(const Get &get, Keys... keys) {
    Answer answer{};
    // NOLINTNEXTLINE(bugprone-sizeof-expression): it may be a handle
    get(keys..., sizeof(Answer), static_cast<void *>(&answer), nullptr);
    return answer;
}

template <class Element, class Get, class... Keys>
std::vector<Element> ask_list(const Get &get, Keys... keys) {
    size_t bytes = 0;
    get(keys..., 0, nullptr, &bytes);
    std::vector<Element> list(bytes / sizeof(Element)); // NOLINT(bugprone-sizeof-expression)
    if (bytes != 0) get(keys..., bytes, static_cast<void *>(list.data()), nullptr);
    return list;
}

template <class Get, class... Keys>
std::string ask_text(const Get &get, Keys... keys) {
    std::vector<char> text = ask_list<char>(get, keys...);
    text.push_back('\0');
    return text.data();
}

} // namespace rnnc::opencl
