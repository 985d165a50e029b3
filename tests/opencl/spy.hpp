// Stands between the engine and its driver, to count its calls and its objects, to fail one, and to
// answer as another device would.
#pragma once

#include "api/handles.hpp"
#include "opencl/engine.hpp"

#include <functional>

// cmocka's macros, such as fail(), would clash with the library's names if they came first.
extern "C" {
#include "lesson.h"
}

struct Launch {
    std::string kernel;
    size_t items; // of a group
    size_t groups;
};

struct Spy {
    std::map<std::string, int> calls;
    std::map<cl_kernel, std::string> kernel_names;
    std::set<std::string> launched;
    int objects = 0;
    int calls_until_loss = -1; // from then on, every call but a release fails

    bool skips_launches = false;
    std::function<void(const Launch &)> at_launch;
    std::map<cl_device_info, std::string> device_answers; // as bytes
    std::function<size_t(const std::string &kernel)> most_items;
};

inline Spy spy;

template <class Answer>
void pretend(cl_device_info key, Answer answer) {
    spy.device_answers[key].assign(reinterpret_cast<const char *>(&answer), sizeof answer);
}
inline void pretend(cl_device_info key, const char *answer) {
    spy.device_answers[key].assign(answer, strlen(answer) + 1);
}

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
        return result;
    };
}

inline void watch_launches() {
    auto &function = rnnc::opencl::cl().EnqueueNDRangeKernel.unchecked;
    static const auto real = function;
    function = [](cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t *offset,
                  const size_t *all, const size_t *group, cl_uint awaited_count,
                  const cl_event *awaited, cl_event *done) -> cl_int {
        const std::string &name = spy.kernel_names.at(kernel);
        spy.launched.insert(name);
        if (spy.at_launch) spy.at_launch({name, group[0], all[0] / group[0] * all[1] * all[2]});
        return spy.skips_launches
                   ? CL_SUCCESS
                   : real(queue, kernel, axes, offset, all, group, awaited_count, awaited, done);
    };
}

inline void answer_for_the_device() {
    auto &driver = rnnc::opencl::cl();
    static const auto of_device = driver.GetDeviceInfo.unchecked;
    driver.GetDeviceInfo.unchecked = [](cl_device_id device, cl_device_info key, size_t room,
                                        void *answer, size_t *size) -> cl_int {
        const auto own = spy.device_answers.find(key);
        if (own == spy.device_answers.end()) return of_device(device, key, room, answer, size);
        if (answer != nullptr) own->second.copy(static_cast<char *>(answer), room);
        if (size != nullptr) *size = own->second.size();
        return CL_SUCCESS;
    };
    static const auto of_kernel = driver.GetKernelWorkGroupInfo.unchecked;
    driver.GetKernelWorkGroupInfo.unchecked = [](cl_kernel kernel, cl_device_id device,
                                                 cl_kernel_work_group_info key, size_t room,
                                                 void *answer, size_t *size) -> cl_int {
        if (!spy.most_items || key != CL_KERNEL_WORK_GROUP_SIZE)
            return of_kernel(kernel, device, key, room, answer, size);
        *static_cast<size_t *>(answer) = spy.most_items(spy.kernel_names.at(kernel));
        return CL_SUCCESS;
    };
}

inline int start_spying(void ** /*unused*/) {
    watch_launches();
    answer_for_the_device();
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
    SPY(Flush, 0);
    SPY(GetDeviceInfo, 0);
    SPY(GetKernelWorkGroupInfo, 0);
#undef SPY
    return 0;
}
