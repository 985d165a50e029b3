// The two containers of torch.save. Each has a pickle, and the storages that it refers to.
#pragma once

#include "importer/archive.hpp"

namespace rnnc::importer::torch {

// `folder` holds data.pkl. TorchScript's archives are of this kind too.
Model read_archive(Archive &archive, const std::string &folder, int64_t file_size,
                   std::string_view selection);
// That of PyTorch before 1.6, and of _use_new_zipfile_serialization=False.
Model read_old_format(const Source &source, std::string_view selection);

} // namespace rnnc::importer::torch
