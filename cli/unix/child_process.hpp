// Runs work that may crash or never end in a copy of the process.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

struct ChildLimits {
    int64_t seconds; // of the processor
    int64_t bytes;
};

// Empty if the child died, passed a limit, or threw anything but the library's Error, which is
// thrown again here. The process must have one thread.
std::optional<std::string> result_of_child(const ChildLimits &limits,
                                           const std::function<std::string()> &work);
