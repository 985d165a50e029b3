// The ways between files and models. Each format has a source file of its own, and load.cpp chooses
// among them.
#pragma once

#include "formats/safetensors.hpp"
#include "model/model.hpp"
#include "os/file.hpp"

namespace rnnc {

// Tells a file's format by its content, never by its name, and hands it to that format's reader.
// An empty selection takes the whole file. With a path, the files beside it may hold its weights.
Model load_model(const Source &source, std::string_view selection, const char *path = nullptr);
Model load_model_file(const char *path, std::string_view selection);

// The library's own format: safetensors whose metadata holds the structure (docs/model-files.md).
bool is_saved_model(const SafetensorsFile &file);
// Without the user's metadata, which every format passes on alike.
Model read_saved_model(SafetensorsFile &file);
void save_model(const Model &model, const char *path);

// Builds a model from a plain PyTorch state dict.
Model read_state_dict(SafetensorsFile &file, std::string_view selection);

// The JSON of RTNeural, AIDA-X, GuitarML and Neural Amp Modeler. Empty for any other file.
std::optional<Model> read_audio_model(const Source &source);
// Of a file that holds its own structure. `kind` is such as "a Keras model".
void refuse_selection(std::string_view selection, const char *kind);

// Knows by their content the files that people take for models, but which the library does not
// read, and says for each how its model can be brought here.
// Some of TensorFlow's and Core ML's files start just as ONNX does.
void check_not_foreign_protobuf(const Source &source);

[[noreturn]] void refuse_foreign_file(const Source &source);

} // namespace rnnc
