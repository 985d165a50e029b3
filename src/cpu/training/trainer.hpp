// A session's training on the CPU: it provides each pass's memory and starts its threads.
#pragma once

#include "cpu/dispatcher.hpp"
#include "cpu/scratch_memory.hpp"
#include "cpu/states.hpp"
#include "cpu/training/gradients.hpp"
#include "cpu/training/pass.hpp"

namespace rnnc::cpu {

class CpuTrainer final : public Trainer {
public:
    CpuTrainer(const TrainedStack &trained, const Machine &machine, const States &states,
               Dispatcher &dispatcher, ScratchMemory &memory);

    // In floats, for either pass of any call up to these sizes.
    static int64_t most_scratch(const TrainedStack &trained, int64_t steps, int64_t batch);

    void prepare_record(const Call &call, std::unique_ptr<Tape> &tape) override;
    void record(const Call &call, const Dropout &dropout, Tape &tape) override;
    void prepare_backward(const Tape &tape) override;
    void backward(const Tape &tape, const BackwardCall &call) override;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the runtime has checked
    const CallGradients &call_gradients() override { return *call_gradients_; }

    void read_gradient(size_t tensor, float *data) const override { gradients_.read(tensor, data); }
    void write_gradient(size_t tensor, const float *data) override {
        gradients_.write(tensor, data);
    }
    double gradient_norm() override;
    int64_t bytes() const override { return gradients_.bytes(); }

    const Gradients &gradients() const { return gradients_; }

    // For work in proportion to the number of weights. Calls body(PassThread &) on each thread.
    template <class Body>
    void run_over_weights(Body body) {
        constexpr int64_t weights_per_nanosecond = 2;
        const int64_t work = trained_.tensors.element_count() / weights_per_nanosecond;
        const int wanted = threads_worth(work);
        if (wanted == 1) return run(1, body);
        dispatcher_.govern(work, [&](int allowed) { run(std::min(wanted, allowed), body); });
    }

    // From now on, in place of the cost model's choice. Any schedule gives the same bits.
    void force_schedule(const Schedule &schedule) { forced_ = schedule; }

private:
    int threads_worth(int64_t nanoseconds) const;
    void make_scratch_for(const CpuTape &tape);
    template <class Body>
    void run_pass(const CpuTape &tape, int64_t cost_in_forward_passes, Body body);

    template <class Body>
    void run(int threads, Body body) {
        Tickets tickets;
        dispatcher_.run(threads, true, [&](int index, int granted, Barrier &barrier) {
            PassThread thread(index, granted, barrier, tickets);
            body(thread);
        });
    }

    const TrainedStack &trained_;
    const Machine &machine_;
    const States &states_;
    Dispatcher &dispatcher_;
    ScratchMemory &memory_;
    Schedule schedule_;
    std::optional<Schedule> forced_;
    Gradients gradients_;
    std::optional<CallGradients> call_gradients_;
    PassScratch scratch_{};
};

} // namespace rnnc::cpu
