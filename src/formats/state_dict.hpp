// Builds a model from a plain PyTorch state dict.
#pragma once

#include "formats/safetensors.hpp"

namespace rnnc {

Model read_state_dict(SafetensorsFile &file, std::string_view selection);

} // namespace rnnc
