// The order in which a state dict's modules run. The file does not record it, nor any activation,
// so it comes from the user's selection, or from the widths where they allow only one order.
// Nothing is guessed.
#pragma once

#include "formats/torch_module.hpp"

namespace rnnc {

struct Link {
    const TorchModule *module = nullptr; // null for a layer without weights
    std::optional<ActivationKind> activation{};
    bool is_embedding = false;
    std::optional<double> epsilon{}; // of a normalization

    bool is_dense() const {
        using enum TorchModule::Kind;
        return module != nullptr && module->kind != recurrent && module->kind != scaling &&
               !is_embedding;
    }
    int64_t output_size() const { return is_embedding ? module->input_size : module->output_size; }
};

using Chain = std::vector<Link>;

// Examines the modules that it takes. An empty selection takes them all.
Chain choose_chain(std::vector<TorchModule> &modules, const SafetensorsFile &file,
                   std::string_view selection);

} // namespace rnnc
