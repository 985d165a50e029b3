// Turns a model into its program. This is the only walk over a model's layers that computes: each
// operator writes its own layer, and what stands between the layers is added here.
#pragma once

#include "model/model.hpp"

namespace rnnc {

// `for_training` adds the dropout, and the scores that a loss reads. They run only in a call that
// has them. The model is complete.
Program lower(const Model &model, Precision precision, bool for_training,
              bool fast_activations = false);

} // namespace rnnc
