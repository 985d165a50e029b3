// A number by which a saved state knows its plan, in any process and on either engine.
#pragma once

#include "model/model.hpp"

namespace rnnc {

uint64_t fingerprint_of(const Model &model, Precision precision);

} // namespace rnnc
