// Layer normalization, forward and backward. It needs whole rows and no product, so it is plain
// code and the same for every instruction set.
#pragma once

#include "cpu/compiled_stack.hpp"

namespace rnnc::cpu {

// `strides` has those of the input and the output, and their gradients have the same.
void normalize(const Normalization &layer, const RowStrides &strides, const float *input,
               float *output, Range positions);
// Leaves in `gradient` each position's part of the gradient of the weights.
void undo_normalize(const Normalization &layer, const RowStrides &strides, const float *input,
                    float *gradient, float *input_gradient, Range positions);
// Adds these units of every row to the same units of `total`.
void add_rows(const float *rows, int64_t stride, int64_t count, Range units, float *total);

} // namespace rnnc::cpu
