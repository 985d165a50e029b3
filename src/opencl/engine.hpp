// The way into src/opencl: an engine is one device, which compiles programs and holds tensors.
#pragma once

#include "opencl/queue.hpp"
#include "runtime/backend.hpp"

namespace rnnc::opencl {

class DeviceEngine final : public Engine {
public:
    DeviceEngine(Owned<cl_context> context, cl_device_id id, std::optional<Tuning> tuning = {});

    std::unique_ptr<Executable> compile(const Model &model, const Program &program,
                                        Precision precision, const Options &options) const override;
    std::unique_ptr<GraphKernels> create_graph_kernels(Precision precision,
                                                       const Options &options) const override;
    std::shared_ptr<const DeviceMemory> allocate(const Tensor &tensor) const override;
    bool reaches(const DeviceMemory &memory) const override;

    int64_t query(int32_t key) const override;
    const std::string &description() const override { return description_; }

    const Device device;
    const Queue queue; // for plans and tensors; each session has its own

private:
    std::string description_;
};

// `index` is within list_devices().
std::shared_ptr<const DeviceEngine> create_engine(int32_t index, std::optional<Tuning> tuning = {});

} // namespace rnnc::opencl
