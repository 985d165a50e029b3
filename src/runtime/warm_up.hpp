#pragma once

#include "runtime/plan.hpp"

namespace rnnc {

// So that a real-time call on the plan does not fault on a page of code.
void bring_in_code(const Plan &plan);

} // namespace rnnc
