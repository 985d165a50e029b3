// A model may keep its numbers in other files, which it names. It must not reach just any file.
#pragma once

#include <string>
#include <string_view>

namespace rnnc {

// The true path of the file that the model at `model_path` calls `location`.
std::string find_external_file(const char *model_path, std::string_view location);

} // namespace rnnc
