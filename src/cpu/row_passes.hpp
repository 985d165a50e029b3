// The work that needs a whole row of a layer's output, done in place.
#pragma once

#include "cpu/compiled_stack.hpp"

namespace rnnc::cpu {

void run_row_pass(const CompiledLayer &layer, float *output, Range positions);

} // namespace rnnc::cpu
