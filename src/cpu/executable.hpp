// A plan on the CPU: its programs, their kernels and weights, and the threads that it may use.
#pragma once

#include "cpu/compiled_program.hpp"
#include "cpu/schedule.hpp"

namespace rnnc::cpu {

// What the engine has chosen for a model.
struct KernelChoice {
    Isa isa;
    std::string reason;
    Precision precision = Precision::f32;
    std::vector<Precision> layer_precisions{};
    bool minds_signal_stacks = false; // see os/signals.hpp
};

class CpuExecutable final : public Executable {
public:
    CpuExecutable(const Model &model, const Program &program, const KernelFactory &factory,
                  KernelChoice choice, const Machine &machine, const Options &options);

    std::unique_ptr<Executor> create_executor() const override;
    TrainedWeights *trained_weights() override { return training_ ? &weights_ : nullptr; }
    Isa isa() const override { return choice_.isa; }
    Precision precision_of(int64_t layer) const override { return choice_.layer_precisions[layer]; }
    int threads() const override { return threads_option != 0 ? threads_option : machine.threads; }
    int64_t bytes() const override;
    int64_t scratch_bytes(int64_t steps, int64_t batch) const override;
    std::string describe(const Structure &structure) const override;
    const char *kernel_name() const override;

    // Whether a thread that avoids AMX rounds otherwise than one that does not.
    bool bits_depend_on_thread() const {
        return choice_.minds_signal_stacks && choice_.precision == Precision::bf16;
    }

    const CompiledProgram &inference() const { return *inference_; }
    // Only a training plan has one.
    const CompiledProgram &training() const { return *training_; }

    const Machine machine;
    const int threads_option;

private:
    KernelChoice choice_;
    CpuWeights weights_;
    std::unique_ptr<CompiledProgram> inference_;
    std::unique_ptr<CompiledProgram> training_;
    std::vector<std::unique_ptr<Kernel>> kernels_;
};

} // namespace rnnc::cpu
