// The work that needs a whole row of a layer's output, done in place.
#pragma once

#include "cpu/compiled_stack.hpp"

namespace rnnc::cpu {

void run_row_pass(const CompiledLayer &layer, float *output, Range positions);
// Turns the gradient of the pass's result into that of its argument. Both arrays have the layer's
// stride, and only a softmax reads `output`.
void undo_row_pass(const CompiledLayer &layer, float *gradient, const float *output,
                   Range positions);

} // namespace rnnc::cpu
