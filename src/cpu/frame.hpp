// One step on one thread, as a streaming caller asks for it. There are no chunks, shares or
// barriers to work out, and for a small model working them out would take longer than the step.
#pragma once

#include "cpu/scratch.hpp"
#include "cpu/states.hpp"

namespace rnnc::cpu {

// Over one step, the last step and the final state are both just the output.
inline bool is_frame(const Call &call, const CompiledStack &stack) {
    return call.steps == 1 && call.batch <= max_group_rows && call.lengths == nullptr &&
           call.input.plain() != nullptr && !call.scores.exists() &&
           stack.layers.front().strides[input_buffer] == stack.input_size;
}

void run_frame(const Call &call, const CompiledStack &stack, const TeamScratch &scratch,
               States &states);

} // namespace rnnc::cpu
