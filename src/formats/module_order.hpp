// The orders in which a state dict's modules could run, for a refusal to suggest one. A safetensors
// file sorts its keys, so only the widths say what is possible. Names say what is likely.
#pragma once

#include "formats/module_chain.hpp"

namespace rnnc {

struct Orders {
    std::vector<Chain> found; // the likeliest, and one other if there is one
    bool gave_up = false;     // there were too many to try
};

// Each order uses every one of these examined modules, once. The search recurses once for
// each, so they must be few.
Orders find_orders(std::vector<const TorchModule *> modules);

} // namespace rnnc
