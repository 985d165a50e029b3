// Finds the scale and shift of static int8's data, by running sample input in f32.
#pragma once

#include "runtime/backend.hpp"

namespace rnnc {

// The codes just cover every number that a product read, or a hidden state held. Zero has a code.
Coding calibrate(const Model &model, const std::shared_ptr<const Engine> &engine,
                 const Array &input, ElementType type);

} // namespace rnnc
