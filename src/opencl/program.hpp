// A compiled stack, as the runtime sees it.
#pragma once

#include "opencl/executor.hpp"
#include "opencl/trained_weights.hpp"

namespace rnnc::opencl {

class DeviceProgram final : public Program {
public:
    // The queue is the engine's.
    DeviceProgram(const Queue &queue, const Model &model, Precision precision,
                  const Options &options);

    std::unique_ptr<Executor> create_executor() const override {
        return create_executor(device.create_queue());
    }
    std::unique_ptr<Executor> create_executor(Owned<cl_command_queue> queue) const;
    TrainedWeights *trained_weights() override { return trained_.get(); }

    Isa isa() const override { return Isa::portable; }
    Precision precision_of(int64_t layer) const override;
    int threads() const override { return 0; }
    int64_t bytes() const override { return stack_.weights.bytes(); }
    std::string describe() const override;
    const char *kernel_name() const override { return "opencl"; }

    const Device &device;

private:
    CompiledStack stack_;
    std::unique_ptr<DeviceWeights> trained_;
};

} // namespace rnnc::opencl
