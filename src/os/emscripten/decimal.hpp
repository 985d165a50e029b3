// Decimal texts as the nearest floats. The C library's way computes in 128-bit floats, which
// WebAssembly lacks, and so takes ten times the code.
#pragma once

#include <limits>
#include <string_view>

namespace rnnc {

struct Decimal {
    size_t length = 0;    // of the text that it takes up; 0 if that starts with no number
    double value = 0;     // a tie goes to the even neighbour
    bool is_lost = false; // it has become 0 or infinite
};

// Reads an optional minus sign, digits with an optional point, and an optional exponent.
Decimal read_decimal(std::string_view text, int precision, int min_exponent, double most);

template <class Number>
Decimal read_decimal(std::string_view text) {
    using Limits = std::numeric_limits<Number>;
    return read_decimal(text, Limits::digits, Limits::min_exponent, Limits::max());
}

} // namespace rnnc
