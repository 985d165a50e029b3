// Tells a file's format by its content, never by its name, and hands it to that format's reader.
#pragma once

#include "base/file.hpp"
#include "model/model.hpp"

namespace rnnc {

// An empty selection takes the whole file.
Model load_model(const Source &source, std::string_view selection);
Model load_model_file(const char *path, std::string_view selection);

} // namespace rnnc
