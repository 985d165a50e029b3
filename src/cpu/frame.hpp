// One step on one thread, as a streaming caller asks for it. For a small model, working out chunks,
// shares and addresses would take longer than the step. So the program's stages are bound to a
// session's memory once, and a call goes straight down that list.
#pragma once

#include "cpu/runner.hpp"

namespace rnnc::cpu {

class Frame {
public:
    explicit Frame(const CompiledProgram &program);

    // Over one step, the last step and the final state are both just the output.
    static bool suits(const Call &call) {
        return call.steps == 1 && call.batch <= max_group_rows && call.lengths == nullptr &&
               (call.input.plain() != nullptr || call.tokens != nullptr) && !call.scores.exists();
    }

    // Again whenever the memory moves. It allocates nothing.
    void bind(const Memory &memory);
    const Memory &memory() const { return memory_; }
    void run(const Call &call, const Machine &machine, const Schedule &alone, int64_t parity,
             Profile *profile);

private:
    // A kernel, or else an instruction for the runner.
    struct Entry {
        const CompiledInstruction *instruction;
        const BoundStages *bound = nullptr;
        const CompiledStage *stage = nullptr;
        ValueId state = no_value;
        // The buffers that are the caller's input and attention. Without one, it is the spare.
        Buffer input = taken_buffer;
        Buffer attention = taken_buffer;
        std::array<Sweep, 2> sweeps{}; // for each parity
    };

    void add_stages(const CompiledInstruction &instruction, const BoundStages &bound,
                    ValueId state);
    void run_plain(const CompiledInstruction &instruction, const Job &job);

    const CompiledProgram &program_;
    std::vector<Entry> entries_;
    Memory memory_;
    ValueId output_ = no_value;
    const float *output_rows_ = nullptr;
    int64_t output_stride_ = 0;
};

} // namespace rnnc::cpu
