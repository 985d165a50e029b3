// Reads a selection: the user's account of how a state dict's modules run. The file records neither
// their order nor any activation, and nothing is guessed.
#pragma once

#include "formats/torch_module.hpp"

namespace rnnc {

struct Link {
    const TorchModule *module = nullptr; // null for a layer without weights
    std::optional<Activation> activation{};
    bool is_embedding = false;
    std::optional<double> epsilon{};              // of either kind of normalization
    std::map<Role, std::string> initial_states{}; // the keys of their tensors

    bool is(TorchModule::Kind kind) const { return module != nullptr && module->kind == kind; }
    bool is_dense() const { return module != nullptr && module->is_matrix() && !is_embedding; }
    int64_t output_size() const { return is_embedding ? module->input_size : module->output_size; }
};

using Chain = std::vector<Link>;

// Examines the modules that it takes.
Chain selected_chain(std::vector<TorchModule> &modules, const TorchTensors &tensors,
                     std::string_view selection);

// A tensor within a module that its kind has no use for means that it computed something else.
[[noreturn]] void refuse_stray_tensor(const TorchModule &module, const TorchTensors &tensors,
                                      const std::string &key);
// For a message: a sentence on how to select that tensor as an initial state, if its shape fits.
std::string initial_state_hint(const TorchModule &module, const TorchTensors &tensors,
                               const std::string &key);
// For a message: the selection in quotes, if it can be copied from there and used as it is.
std::optional<std::string> copyable(const std::vector<std::string> &items);

} // namespace rnnc
