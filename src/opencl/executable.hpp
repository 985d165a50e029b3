// A plan on a device: its programs, their kernels and weights.
#pragma once

#include "opencl/trainer.hpp"

namespace rnnc::opencl {

// A session on a device, with a queue of its own or its caller's.
class DeviceExecutor final : public Executor {
public:
    // Only a training plan has the second program.
    DeviceExecutor(const CompiledProgram &inference, const CompiledProgram *training, Queue queue)
        : inference_(inference), training_(training), workspace_(inference, std::move(queue)) {}

    Queue &queue() { return workspace_.queue; }

    void reserve(int64_t steps, int64_t batch) override {
        if (batch == 0) return;
        for (const bool returns_every_step : {true, false})
            workspace_.reserve(inference_, returns_every_step, steps, batch);
        workspace_.states.reserve(batch);
    }

    void reset_states(Range rows) override {
        workspace_.states.reset(rows);
        // The initial states are weights, which another queue may be about to change.
        if (training_ != nullptr) queue().finish();
    }
    void read_state(const StateRows &which, OutputRows data) const override {
        workspace_.states.read(which, data);
        workspace_.queue.finish();
    }
    void write_state(const StateRows &which, InputRows data) override {
        workspace_.states.write(which, data);
        queue().finish();
    }

    void run(const Call &call) override {
        workspace_.rows.assign(queue().device, call);
        run_forward(inference_, workspace_, call, nullptr);
    }
    void wait_for_caller() const override { workspace_.queue.finish(); }
    std::unique_ptr<Trainer> create_trainer() override {
        return std::make_unique<DeviceTrainer>(*training_, inference_.kit.structure, workspace_);
    }

    int64_t bytes() const override {
        return workspace_.states.bytes() + workspace_.scratch.bytes() + workspace_.sums.bytes();
    }
    int last_threads() const override { return 0; }
    std::string describe_last_run() const override { return "on the device"; }

private:
    const CompiledProgram &inference_;
    const CompiledProgram *training_;
    Workspace workspace_;
};

class DeviceExecutable final : public Executable {
public:
    // The queue is the engine's.
    DeviceExecutable(const Queue &queue, const Model &model, const Program &program,
                     Precision precision, const Options &options);

    std::unique_ptr<Executor> create_executor() const override {
        return create_executor(device.create_queue());
    }
    std::unique_ptr<Executor> create_executor(Owned<cl_command_queue> queue) const;
    TrainedWeights *trained_weights() override { return trained_.get(); }

    Isa isa() const override { return Isa::portable; }
    Precision precision_of(int64_t layer) const override;
    int threads() const override { return 0; }
    int64_t bytes() const override { return kit_.weights.bytes(); }
    std::string describe(const Structure &structure) const override;
    const char *kernel_name() const override { return "opencl"; }

    const Device &device;

private:
    Precision precision_;
    Toolkit kit_;
    CompiledProgram inference_;
    std::unique_ptr<CompiledProgram> training_;
    std::unique_ptr<DeviceWeights> trained_;
};

} // namespace rnnc::opencl
