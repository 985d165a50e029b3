// A session's training on the CPU: it provides each pass's memory and starts its threads.
#pragma once

#include "cpu/dispatcher.hpp"
#include "cpu/executable.hpp"
#include "cpu/runner.hpp"
#include "cpu/scratch.hpp"
#include "cpu/states.hpp"

namespace rnnc::cpu {

struct CpuTape;

class CpuTrainer final : public Trainer {
public:
    CpuTrainer(const CpuExecutable &executable, States &states, Dispatcher &dispatcher,
               ScratchMemory &memory);

    // In floats, for either pass of any call up to these sizes.
    static int64_t most_scratch(const CompiledProgram &program, int64_t steps, int64_t batch);

    void prepare_record(const Call &call, std::unique_ptr<Tape> &tape) override;
    void record(const Call &call, const Dropout &dropout, Tape &tape) override;
    void prepare_backward(const Tape &tape) override;
    void backward(const Tape &tape, const BackwardCall &call) override;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the runtime has checked
    const CallGradients &call_gradients() override { return *call_gradients_; }

    void read_gradient(size_t entry, float *data) const override { gradients_.read(entry, data); }
    void write_gradient(size_t entry, const float *data) override { gradients_.write(entry, data); }
    double gradient_norm() override;
    int64_t bytes() const override { return gradients_.bytes(); }

    const Gradients &gradients() const { return gradients_; }

    // For work in proportion to the number of weights. Calls body(Team &) on each thread.
    template <class Body>
    void run_over_weights(Body body) {
        constexpr int64_t weights_per_nanosecond = 2;
        const int64_t work = program_.weights.table().element_count() / weights_per_nanosecond;
        const int wanted = threads_worth(work);
        if (wanted == 1) return run(1, body);
        dispatcher_.govern(work, 1, [&](int allowed) { run(std::min(wanted, allowed), body); });
    }

    // From now on, in place of the cost model's choice. Any schedule gives the same bits.
    void force_schedule(const Schedule &schedule) { forced_ = schedule; }

private:
    int threads_worth(int64_t nanoseconds) const;
    void make_scratch_for(const CpuTape &tape);
    void run_pass(const CpuTape &tape, const Call &call, const BackwardCall *backward);

    template <class Body>
    void run(int threads, Body body) {
        Tickets tickets;
        dispatcher_.run(threads, true, [&](int index, int granted, Barrier &barrier) {
            Team team({0, granted}, index, barrier, &tickets);
            body(team);
        });
    }

    const CpuExecutable &executable_;
    const CompiledProgram &program_;
    States &states_;
    Dispatcher &dispatcher_;
    ScratchMemory &memory_;
    Schedule schedule_;
    std::optional<Schedule> forced_;
    Gradients gradients_;
    std::optional<CallGradients> call_gradients_;
    float *scratch_ = nullptr;
};

} // namespace rnnc::cpu
