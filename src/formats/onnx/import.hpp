// Reads an ONNX file as a model, or refuses it with the cause and what to do instead. The way runs
// from outline.hpp and wire.hpp through scope.hpp and the operators to chain.hpp and draft.hpp.
#pragma once

#include "model/model.hpp"
#include "os/file.hpp"

namespace rnnc::onnx {

bool recognises(std::string_view first_bytes);

// `path` is null for bytes in memory, which cannot have external data.
Model import_model(const Source &source, const char *path, std::string_view selection);

} // namespace rnnc::onnx
