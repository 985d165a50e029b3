#pragma once

#include "base/text.hpp"

#include <iostream>
#include <sstream>
#include <stdexcept>

using rnnc::in_quotes;

// Ends the command; main prints the message, escaped. Flags that it advises stand in backquotes.
// A status first is for the library's function of this name, whose inline callers find both.
template <class First, class... Parts>
requires(!std::is_enum_v<First>) [[noreturn]] void fail(const First &first, const Parts &...parts) {
    std::ostringstream message;
    ((message << first) << ... << parts);
    throw std::runtime_error(message.str());
}

// A line on standard error.
inline void tell(const std::string &message) {
    std::cerr << "rnn: " << rnnc::escaped(message) << '\n';
}
