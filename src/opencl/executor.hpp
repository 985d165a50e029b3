// A session on a device, with a queue of its own or its caller's.
#pragma once

#include "opencl/trainer.hpp"

namespace rnnc::opencl {

class DeviceExecutor final : public Executor {
public:
    DeviceExecutor(const CompiledStack &stack, Queue queue) : workspace_(stack, std::move(queue)) {}

    Queue &queue() { return workspace_.queue; }

    void reserve(int64_t steps, int64_t batch) override {
        if (batch == 0) return;
        const CompiledStack &stack = workspace_.stack;
        workspace_.scratch.reserve(queue().device, stack, stack.chunk_steps(steps, batch), batch,
                                   stack.widest_sums, batch * stack.widest_temporaries);
        workspace_.states.reserve(batch);
    }

    void reset_states(Range rows) override {
        workspace_.states.reset(rows);
        // The initial states are weights, which another queue may be about to change.
        if (trains_) queue().finish();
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
        run_forward(workspace_, call, nullptr);
    }
    std::unique_ptr<Trainer> create_trainer() override {
        trains_ = true;
        return std::make_unique<DeviceTrainer>(workspace_);
    }

    int64_t bytes() const override {
        return workspace_.states.bytes() + workspace_.scratch.bytes();
    }
    int last_threads() const override { return 0; }
    std::string describe_last_run() const override { return "on the device"; }

private:
    Workspace workspace_;
    bool trains_ = false;
};

} // namespace rnnc::opencl
