// Moves weights between a framework's layout and the model's own, which is PyTorch's:
// [gate, unit, input], with the gates in the order in which the cell's file declares them.
#pragma once

#include "model/structure.hpp"

#include <span>

namespace rnnc {

enum class Convention : int32_t {
    pytorch = RNN_PYTORCH,
    onnx = RNN_ONNX,
    keras = RNN_KERAS,
    onednn = RNN_ONEDNN,
};

bool is_transposed(Role role, Convention convention);
bool is_own_layout(const Layer &layer, Role role, Convention convention);

// Where the convention has one of our rows, counted through all the gates.
int64_t row_in(Convention convention, const Layer &layer, Role role, int64_t row);

// Both spans have the role's count.
void import_weights(const Layer &layer, Role role, Convention convention,
                    std::span<const float> theirs, std::span<float> ours);
void export_weights(const Layer &layer, Role role, Convention convention,
                    std::span<const float> ours, std::span<float> theirs);

} // namespace rnnc
