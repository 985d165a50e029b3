// The operators that the importer follows. Each file lists its own, and operators.cpp joins them.
#pragma once

#include "formats/onnx/operation.hpp"

namespace rnnc::onnx {

// Later outputs of a node may be missing, and are refused only if something reads them.
using Outputs = std::vector<Symbolic>;

struct Operator {
    std::string_view name;
    size_t most_inputs;
    Outputs (*run)(Operation &);
};

using Operators = std::span<const Operator>;

Operators reshaping_operators();
Operators slicing_operators();
Operators folding_operators();
Operators arithmetic_operators();
Operators feed_forward_operators();
Operators recurrent_operators();

// Null if it is not supported.
const Operator *find_operator(const Node &node);

// ---- What one file's operators borrow from another's ----

enum class Arithmetic { add, subtract, multiply, divide };
// On constants alone; folding.cpp.
Symbolic fold(Context &context, Arithmetic arithmetic, const Symbolic &left, const Symbolic &right);
Symbolic fold_numbers(Context &context, const Symbolic &tensor, float (*function)(float));
// On any tensors; arithmetic.cpp.
Symbolic compute(Context &context, Arithmetic arithmetic, const Symbolic &left,
                 const Symbolic &right);
// A vector, turned to lie along axis 1 of a tensor of this rank.
Symbolic along_channels(const Symbolic &vector, size_t rank);
// Refuses axes that are not just those of the tensor's features.
void check_features(Context &context, const Symbolic &tensor, size_t first_axis, size_t last_axis);

// The slices at these places, each within the axis; slicing.cpp.
Symbolic with_indices(Budget &budget, const Symbolic &tensor, size_t axis, Integers indices);

// A Gather of token ids; feed_forward.cpp.
Symbolic look_up(Operation &operation, size_t axis);

} // namespace rnnc::onnx
