// Stands between the engine and its driver, to count its calls and its objects, and to fail one.
#pragma once

#include "api/handles.hpp"
#include "opencl/engine.hpp"

// cmocka's macros, such as fail(), would clash with the library's names if they came first.
extern "C" {
#include "lesson.h"
}

struct Spy {
    std::map<std::string, int> calls;
    std::map<cl_kernel, std::string> kernel_names;
    std::set<std::string> launched;
    int objects = 0;
    int calls_until_loss = -1; // from then on, every call but a release fails
};

inline Spy spy;

template <auto member, int objects_made, class Result, class... Parameters>
void spy_on(rnnc::opencl::Function<Result(Parameters...)> &function) {
    static const auto real = function.unchecked;
    function.unchecked = [](Parameters... arguments) -> Result {
        const std::string name = (rnnc::opencl::cl().*member).name;
        const std::tuple all(arguments...);
        ++spy.calls[name];
        if (objects_made >= 0 && spy.calls_until_loss == 0) {
            if constexpr (std::is_same_v<Result, cl_int>) {
                return CL_OUT_OF_RESOURCES;
            } else {
                if (cl_int *status = std::get<sizeof...(Parameters) - 1>(all))
                    *status = CL_OUT_OF_RESOURCES;
                return nullptr;
            }
        }
        spy.calls_until_loss -= objects_made >= 0 && spy.calls_until_loss > 0 ? 1 : 0;
        Result result = real(arguments...);
        spy.objects += objects_made;
        if constexpr (std::is_same_v<Result, cl_kernel>)
            spy.kernel_names[result] = std::get<1>(all);
        if constexpr (std::is_same_v<decltype(member),
                                     decltype(&rnnc::opencl::Driver::EnqueueNDRangeKernel)>)
            spy.launched.insert(spy.kernel_names.at(std::get<1>(all)));
        return result;
    };
}

inline int start_spying(void ** /*unused*/) {
#define SPY(name, objects_made)                                                                    \
    spy_on<&rnnc::opencl::Driver::name, objects_made>(rnnc::opencl::cl().name)
    SPY(CreateBuffer, 1);
    SPY(CreateCommandQueue, 1);
    SPY(CreateContext, 1);
    SPY(CreateKernel, 1);
    SPY(CreateProgramWithBinary, 1);
    SPY(CreateProgramWithSource, 1);
    SPY(ReleaseMemObject, -1);
    SPY(ReleaseCommandQueue, -1);
    SPY(ReleaseContext, -1);
    SPY(ReleaseKernel, -1);
    SPY(ReleaseProgram, -1);
    SPY(BuildProgram, 0);
    SPY(EnqueueFillBuffer, 0);
    SPY(EnqueueNDRangeKernel, 0);
    SPY(EnqueueReadBuffer, 0);
    SPY(EnqueueWriteBuffer, 0);
    SPY(Finish, 0);
    SPY(GetDeviceInfo, 0);
#undef SPY
    return 0;
}
