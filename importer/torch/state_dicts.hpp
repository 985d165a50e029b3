// Finds the weights in what torch.save was given: a state dict, a checkpoint around one or several,
// or a whole module, whose attributes are read as state_dict() would read them.
#pragma once

#include "importer/torch/tensors.hpp"

#include <map>

namespace rnnc::importer::torch {

using Tensors = std::map<std::string, Tensor>;

struct StateDict {
    bool is_torchs_own() const { return class_name.starts_with("torch.nn.modules."); }

    std::string path; // the keys that lead to it, each with a dot behind it
    Tensors tensors{};
    // These three only a whole module has.
    std::string class_name{};
    bool is_batch_first = false;              // all its recurrent modules say so
    std::map<std::string, double> epsilons{}; // by the names of the modules that have one
};

// In the file's order. Refuses a pickle that has none.
std::vector<StateDict> find_state_dicts(const Object &root, int64_t file_size);

} // namespace rnnc::importer::torch
