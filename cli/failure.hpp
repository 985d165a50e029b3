#pragma once

#include <sstream>
#include <stdexcept>

// Ends the command; main prints the message.
template <class... Parts>
[[noreturn]] void fail(const Parts &...parts) {
    std::ostringstream message;
    (message << ... << parts);
    throw std::runtime_error(message.str());
}
