// Tells a file's format by its content, never by its name, and hands it to that format's reader.
#pragma once

#include "model/model.hpp"
#include "os/file.hpp"

namespace rnnc {

// An empty selection takes the whole file. With a path, the files beside it may hold its weights.
Model load_model(const Source &source, std::string_view selection, const char *path = nullptr);
Model load_model_file(const char *path, std::string_view selection);

} // namespace rnnc
