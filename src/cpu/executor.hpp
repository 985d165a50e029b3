// A session on the CPU: it picks each call's schedule, starts the threads and deals them the rows.
#pragma once

#include "cpu/dispatcher.hpp"
#include "cpu/executable.hpp"
#include "cpu/frame.hpp"
#include "cpu/scratch.hpp"
#include "cpu/states.hpp"

namespace rnnc::cpu {

class CpuExecutor final : public Executor {
public:
    explicit CpuExecutor(const CpuExecutable &executable);

    void reserve(int64_t steps, int64_t batch) override { provide(steps, batch, any_positions); }
    void reserve_for(const Call &call) override;
    void reserve_states(int64_t batch) override {
        if (batch <= states_.capacity()) return;
        states_.grow(batch);
        reserved_batch_ = 0; // the frame must be bound again
    }
    void use_thread_pool(const ThreadPool &pool) override {
        dispatcher_.use_pool(pool, executable_.bits_depend_on_thread());
    }
    void use_profile(Profile *profile) override { profile_ = profile; }
    void use_scratch(std::span<std::byte> memory) override;
    std::span<const std::byte> callers_scratch() const override { return memory_.callers(); }
    void reset_states(Range rows) override { states_.reset(rows); }
    void read_state(const StateRows &which, OutputRows data) const override {
        states_.read(which, data);
    }
    void write_state(const StateRows &which, InputRows data) override {
        states_.write(which, data);
    }
    void run(const Call &call) override;
    std::unique_ptr<Trainer> create_trainer() override;

    int64_t bytes() const override {
        return states_.bytes() + memory_.own_bytes() + order_.bytes();
    }
    bool always_runs_alone() const override { return dispatcher_.usable_threads() == 1; }
    int last_threads() const override { return dispatcher_.last_threads(); }
    std::string describe_last_run() const override;

    // Any schedule within the plan's threads, with no more teams than rows, gives the same
    // result.
    void run(const Call &call, const Schedule &schedule);

    // For a graph, which has set the floating-point mode, and starts the threads itself. With
    // those, the first calls begin() and end(), and between the two they all call run_share().
    void run_alone(const Call &call);
    void begin(const Call &call, const Schedule &schedule);
    void run_share(const Call &call, const Schedule &schedule, const Share &share) const;
    void end(const Call &call);
    const CpuExecutable &executable() const { return executable_; }

private:
    // Most callers repeat one size, and then the cost model need not run.
    struct RememberedSchedule {
        const Schedule &choose(const CpuExecutable &executable, int64_t steps, int64_t batch,
                               int threads);

        Schedule schedule;
        std::tuple<int64_t, int64_t, int> chosen_for{};
    };

    // With the arguments of Scratch.
    bool has_room_for(int64_t steps, int64_t batch, int64_t group_positions) const;
    void provide(int64_t steps, int64_t batch, int64_t group_positions);
    void run_leg(const Job &job, const Relay &relay, const Share &share) const;
    void run_team(const Job &job, int64_t index, Team &team) const;

    const CpuExecutable &executable_;
    const CompiledProgram &program_;
    States states_;
    ScratchMemory memory_; // the trainer shares it, and may move it
    Scratch scratch_;
    Frame frame_;
    RowOrder order_;
    int64_t reserved_steps_ = 0;
    int64_t reserved_batch_ = 0;
    int64_t reserved_positions_ = 0;

    const Schedule alone_;
    RememberedSchedule wanted_;
    RememberedSchedule allowed_;
    Dispatcher dispatcher_;
    const Schedule *last_schedule_ = &alone_;
    Profile *profile_ = nullptr;
};

} // namespace rnnc::cpu
