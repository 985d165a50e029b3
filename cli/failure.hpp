#pragma once

#include "base/text.hpp"

#include <sstream>
#include <stdexcept>

using rnnc::in_quotes;

// Ends the command; main prints the message, escaped. Flags that it advises stand in backquotes.
template <class... Parts>
[[noreturn]] void fail(const Parts &...parts) {
    std::ostringstream message;
    (message << ... << parts);
    throw std::runtime_error(message.str());
}
