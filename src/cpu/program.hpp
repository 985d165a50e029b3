// A compiled stack, with the machine and the threads that it may use.
#pragma once

#include "cpu/compiled_stack.hpp"
#include "cpu/machine.hpp"
#include "cpu/training/trained_stack.hpp"

namespace rnnc::cpu {

// What the engine has chosen for a model.
struct KernelChoice {
    Isa isa;
    std::string reason;
    Precision precision = Precision::f32;
    std::vector<Precision> layer_precisions{};
    bool minds_signal_stacks = false; // see os/signals.hpp
};

class CpuProgram final : public Program {
public:
    CpuProgram(const Model &model, const KernelFactory &kernels, KernelChoice choice,
               const Machine &machine, const Options &options);

    std::unique_ptr<Executor> create_executor() const override;
    Isa isa() const override { return choice_.isa; }
    Precision precision_of(int64_t layer) const override { return stack.layers[layer].precision; }
    int threads() const override { return threads_option != 0 ? threads_option : machine.threads; }
    int64_t bytes() const override { return stack.bytes() + (trained_ ? trained_->bytes() : 0); }
    int64_t scratch_bytes(int64_t steps, int64_t batch) const override;
    std::string describe() const override;
    const char *kernel_name() const override;

    // Whether a thread that avoids AMX rounds otherwise than one that does not.
    bool bits_depend_on_thread() const {
        return choice_.minds_signal_stacks && choice_.precision == Precision::bf16;
    }

    TrainedWeights *trained_weights() override { return trained_.get(); }
    const TrainedStack *trained_stack() const { return trained_.get(); }

    CompiledStack stack;
    const Machine machine;
    const int threads_option;

private:
    KernelChoice choice_;
    std::unique_ptr<TrainedStack> trained_;
};

} // namespace rnnc::cpu
