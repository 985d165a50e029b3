// A state dict that comes without a selection loads only if its weights say all that it computes.
// Otherwise the refusal suggests a selection, and says what that assumes.
//
// The words `such as "..."` mark a selection that loads and accounts for every tensor. Where a
// tensor is left over, or a module may be of a kind that cannot be run, they are not used.
#pragma once

#include "formats/module_chain.hpp"

namespace rnnc {

// The orders in which a state dict's modules could run, for a refusal to suggest one. A safetensors
// file sorts its keys, so only the widths say what is possible. Names say what is likely.
struct Orders {
    std::vector<Chain> found; // the likeliest, and one other if there is one
    bool gave_up = false;     // there were too many to try
};

// Each order uses every one of these examined modules, once. The search recurses once for
// each, so they must be few.
Orders find_orders(std::vector<const TorchModule *> modules);

Chain chain_without_selection(std::vector<TorchModule> &modules, const TorchTensors &tensors);

} // namespace rnnc
