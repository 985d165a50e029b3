#pragma once

#include <string_view>

namespace rnnc {

// How many leading bytes are well-formed UTF-8.
size_t valid_utf8_length(std::string_view text);

// Overwrites each byte that is not with a question mark.
void replace_invalid_utf8(char *text);

} // namespace rnnc
