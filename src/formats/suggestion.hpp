// A state dict that comes without a selection loads only if its weights say all that it computes.
// Otherwise the refusal suggests a selection, and says what that assumes.
//
// The words `such as "..."` mark a selection that loads and accounts for every tensor. Where a
// tensor is left over, or a module may be of a kind that cannot be run, they are not used.
#pragma once

#include "formats/module_chain.hpp"

namespace rnnc {

Chain chain_without_selection(std::vector<TorchModule> &modules, const TorchTensors &tensors);

} // namespace rnnc
