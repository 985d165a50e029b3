// The JSON at the start of a safetensors file.
#pragma once

#include "model/model.hpp"

namespace rnnc {

struct TensorEntry {
    std::string type;
    std::vector<int64_t> shape;
    std::vector<int64_t> offsets; // of its first byte and past its last, from the header's end
};

struct SafetensorsHeader {
    std::map<std::string, TensorEntry, std::less<>> tensors;
    Metadata metadata;
};

SafetensorsHeader parse_header(std::string_view text);
std::string print_header(const SafetensorsHeader &header);

} // namespace rnnc
