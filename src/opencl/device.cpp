#include "opencl/device.hpp"

#include "opencl/sources.hpp"
#include "os/signals.hpp"

#include <CL/cl_ext.h>

namespace rnnc::opencl {
namespace {

template <class Answer>
Answer ask_device(cl_device_id device, cl_device_info key) {
    return ask<Answer>(cl().GetDeviceInfo, device, key);
}

bool is_gpu(cl_device_id device) {
    return (ask_device<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
}

// A platform without devices, or a machine without platforms, answers with a failure.
template <class Handle, class Get, class... Keys>
std::vector<Handle> list_or_none(const Get &get, Keys... keys) {
    cl_uint count = 0;
    if (get.unchecked(keys..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
    std::vector<Handle> list(count);
    get(keys..., count, list.data(), nullptr);
    return list;
}

bool has_extension(cl_device_id device, const char *name) {
    return ask_text(cl().GetDeviceInfo, device, CL_DEVICE_EXTENSIONS).find(name) !=
           std::string::npos;
}

Tuning tuning_for(cl_device_id device) {
    const auto items =
        static_cast<int64_t>(ask_device<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
    const auto local_bytes = ask_device<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE);
    if (items < least_items || local_bytes < 9 << 10)
        fail(RNN_UNSUPPORTED, "the device's groups have ", counted(items, "item"), " and ",
             local_bytes, " bytes of local memory; the engine needs ", least_items, " and 9216");
    Tuning tuning = is_gpu(device) ? gpu_tuning : cpu_tuning;
    if (has_extension(device, "cl_nv_device_attribute_query")) tuning = nvidia_tuning;
    if (local_bytes < 32 << 10) tuning = tuning.narrowed();
    while (tuning.items() > items) tuning = tuning.narrowed();
    return tuning;
}

// Intel's driver counts a GPU's execution units, but a group runs on a whole sub-slice of them.
int64_t compute_units_of(cl_device_id device) {
    const int64_t reported = ask_device<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS);
    if (!is_gpu(device)) return reported;
    if (has_extension(device, "cl_intel_device_attribute_query"))
        return divide_up(
            reported, std::max<int64_t>(
                          ask_device<cl_uint>(device, CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL), 1));
    // Its releases without that query mostly drive GPUs with sub-slices of 8.
    return has_extension(device, "cl_intel_subgroups") ? divide_up(reported, 8) : reported;
}

int64_t most_turns_of(cl_device_id device) {
    constexpr int64_t llvmpipe_turns = 60'000; // a compiler may add a few to those that we count
    return ask_text(cl().GetDeviceInfo, device, CL_DEVICE_NAME).find("llvmpipe") !=
                   std::string::npos
               ? llvmpipe_turns
               : INT32_MAX;
}

bool has_float_feature(cl_device_id device, cl_device_fp_config feature) {
    return (ask_device<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) & feature) != 0;
}

std::string preamble(cl_device_id device) {
    return define("HAS_FMA", has_float_feature(device, CL_FP_FMA) ? 1 : 0) + sources::basics;
}

std::string build_options(cl_device_id device) {
    // Without exact division a sigmoid may miss 1, and a gate that should be shut would leak.
    const bool divides_exactly = has_float_feature(device, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT);
    return concat("-cl-std=CL1.2 -cl-denorms-are-zero -w",
                  divides_exactly ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
}

} // namespace

std::vector<cl_device_id> list_devices() {
    std::vector<cl_device_id> devices;
    if (!loader_problem().empty()) return devices;
    keeping_signal_handlers([&] {
        for (cl_platform_id platform : list_or_none<cl_platform_id>(cl().GetPlatformIDs))
            std::ranges::copy(
                list_or_none<cl_device_id>(cl().GetDeviceIDs, platform, CL_DEVICE_TYPE_ALL),
                std::back_inserter(devices));
    });
    std::vector<cl_device_id> gpus_first;
    std::ranges::copy_if(devices, std::back_inserter(gpus_first), is_gpu);
    std::ranges::remove_copy_if(devices, std::back_inserter(gpus_first), is_gpu);
    return gpus_first;
}

Device::Device(Owned<cl_context> context, cl_device_id id, std::optional<Tuning> tuning)
    : id(id), local_bytes(ask_device<cl_long>(id, CL_DEVICE_LOCAL_MEM_SIZE)),
      largest_buffer_bytes(ask_device<cl_long>(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      tuning(tuning ? *tuning : tuning_for(id)), capacity{compute_units_of(id),
                                                          {this->tuning.most_cost,
                                                           most_turns_of(id)}},
      context_(std::move(context)),
      programs_(context_.get(), id, this->tuning, preamble(id), build_options(id)) {}

std::string Device::describe() const {
    return concat(
        ask_text(cl().GetDeviceInfo, id, CL_DEVICE_NAME), " (", is_gpu(id) ? "a GPU" : "not a GPU",
        ", driver ", ask_text(cl().GetDeviceInfo, id, CL_DRIVER_VERSION), "), ",
        counted(compute_units, "compute unit"), ", ", local_bytes >> 10, " KiB of local memory, ",
        ask_device<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE) >> 20, " MiB in all");
}

void Device::check_fits(int64_t count, int64_t element_bytes) const {
    const int64_t most = std::min<int64_t>(largest_buffer_bytes / element_bytes, INT32_MAX);
    if (count > most)
        fail(RNN_LIMIT_EXCEEDED, "a buffer of ", count,
             " elements is needed; the limit on this device is ", most);
}

void Device::check_turns(int64_t turns, std::string_view work) const {
    if (turns > capacity.most.turns)
        fail(RNN_LIMIT_EXCEEDED, work,
             " is too long for this driver, which ends a kernel's loops "
             "after about ",
             capacity.most.turns, " turns; use another device or the CPU engine");
}

Owned<cl_mem> Device::allocate(int64_t count, int64_t element_bytes, const void *contents) const {
    check_fits(count, element_bytes);
    if (count == 0) return nullptr;
    return Owned<cl_mem>(cl().CreateBuffer(
        context(), CL_MEM_READ_WRITE | (contents != nullptr ? CL_MEM_COPY_HOST_PTR : 0),
        count * element_bytes, const_cast<void *>(contents)));
}

Owned<cl_command_queue> Device::create_queue() const {
    return Owned<cl_command_queue>(cl().CreateCommandQueue(context(), id, 0));
}

} // namespace rnnc::opencl
