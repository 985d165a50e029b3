// The library's own format: safetensors whose metadata holds the structure (docs/model-files.md).
#pragma once

#include "formats/safetensors.hpp"

namespace rnnc {

bool is_saved_model(const SafetensorsFile &file);
// Without the user's metadata, which every format passes on alike.
Model read_saved_model(SafetensorsFile &file);
void save_model(const Model &model, const char *path);

} // namespace rnnc
