// The C functions that are the same for every model. A file gets only those that it calls.
#pragma once

#include <string>
#include <vector>

namespace rnnc::exporter {

struct Helper {
    std::string name;
    std::string text;
};

// Each comes after those that it uses.
std::vector<Helper> all_helpers();

} // namespace rnnc::exporter
