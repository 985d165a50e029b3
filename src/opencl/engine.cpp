#include "opencl/engine.hpp"

#include "model/constants.hpp"
#include "opencl/executable.hpp"
#include "opencl/graph_kernels.hpp"
#include "opencl/tensor_memory.hpp"
#include "os/code.hpp"

namespace rnnc::opencl {

DeviceEngine::DeviceEngine(Owned<cl_context> context, cl_device_id id, std::optional<Tuning> tuning)
    : device(std::move(context), id, tuning), queue(device),
      description_("opencl on " + device.describe()) {}

std::unique_ptr<Executable> DeviceEngine::compile(const Model &model, const Program &program,
                                                  Precision precision,
                                                  const Options &options) const {
    return std::make_unique<DeviceExecutable>(queue, model, program, precision, options);
}

std::unique_ptr<GraphKernels> DeviceEngine::create_graph_kernels(Precision precision,
                                                                 const Options &options) const {
    return std::make_unique<DeviceGraphKernels>(device, precision, options.force_precision);
}

std::shared_ptr<const DeviceMemory> DeviceEngine::allocate(const Tensor &tensor) const {
    const int64_t words = divide_up(tensor.extent_bytes(), float_bytes);
    device.check_fits(tensor.count(), size_of(tensor.type()));
    Owned<cl_mem> buffer = device.allocate(words, float_bytes);
    queue.fill_with_zeros(buffer.get(), words * float_bytes);
    queue.finish();
    return std::make_shared<TensorMemory>(queue, std::move(buffer), 0, size_of(tensor.type()));
}

bool DeviceEngine::reaches(const DeviceMemory &memory) const {
    return dynamic_cast<const TensorMemory &>(memory).context() == device.context();
}

int64_t DeviceEngine::query(int32_t key) const {
    switch (key) {
    case RNN_ENGINE_KIND: return RNN_ENGINE_OPENCL;
    case RNN_ENGINE_DEFAULT_ISA:
    case RNN_ENGINE_MAX_ISA: return RNN_ISA_PORTABLE;
    case RNN_ENGINE_THREADS: return 0;
    default: fail_unknown_key(key, "an engine query, from RNN_ENGINE_KIND on");
    }
}

std::shared_ptr<const DeviceEngine> create_engine(int32_t index, std::optional<Tuning> tuning) {
    if (!loader_problem().empty())
        fail(RNN_UNSUPPORTED, "OpenCL's loader cannot be opened (", loader_problem(),
             "); install it (", opencl_loader_source, ") and your GPU's OpenCL driver");
    const std::vector<cl_device_id> devices = list_devices();
    if (devices.empty())
        fail(RNN_UNSUPPORTED, "OpenCL finds no device; install your GPU's OpenCL driver, or "
                              "pocl-opencl-icd to run on the CPU");
    if (index < 0 || index >= std::ssize(devices))
        fail(RNN_INVALID_ARGUMENT, "index is ", index, ", but OpenCL finds ",
             counted(std::ssize(devices), "device"), ", numbered from 0");
    cl_device_id device = devices[index];
    const std::array<cl_context_properties, 3> properties{
        CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(ask<cl_platform_id>(
                                 cl().GetDeviceInfo, device, CL_DEVICE_PLATFORM))};
    return std::make_shared<DeviceEngine>(
        Owned<cl_context>(cl().CreateContext(properties.data(), 1, &device, nullptr, nullptr)),
        device, tuning);
}

} // namespace rnnc::opencl
