// Reads an ONNX file as a model, or refuses it with the cause and what to do instead. The way runs
// from wire.hpp through scope.hpp and the operators to chain.hpp and draft.hpp.
#pragma once

#include "base/file.hpp"
#include "model/model.hpp"

namespace rnnc::onnx {

// Every writer starts with the version of the format.
inline bool recognises(std::string_view first_bytes) { return first_bytes.starts_with('\x08'); }

// `path` is null for bytes in memory, which cannot have external data.
Model import_model(const Source &source, const char *path, std::string_view selection);

} // namespace rnnc::onnx
