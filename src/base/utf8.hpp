#pragma once

#include <span>
#include <string_view>

namespace rnnc {

// How many leading bytes are well-formed UTF-8.
size_t valid_utf8_length(std::string_view text);

// Copies text so that it can neither steer a terminal nor hide anything: control characters,
// invisible ones and bytes that are not UTF-8 become escapes such as \x1b and \u202e. Text that
// does not fit is cut between characters and ends in "...". Returns the length, and allocates
// nothing.
size_t write_escaped(std::string_view text, std::span<char> into);

} // namespace rnnc
