// Knows by their content the files that people take for models, but which are neither ONNX nor
// safetensors, and says for each how its model can be brought here.
#pragma once

#include "os/file.hpp"

namespace rnnc {

// Some of TensorFlow's and Core ML's files start just as ONNX does.
void check_not_foreign_protobuf(const Source &source);

[[noreturn]] void refuse_foreign_file(const Source &source);

} // namespace rnnc
