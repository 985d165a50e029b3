// Exact conversions from 16-bit floating point.
#pragma once

#include <bit>
#include <cstdint>

namespace rnnc {

inline float widen_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline float widen_f16(uint16_t bits) {
    const uint32_t exponent = (bits >> 10) & 31;
    const uint32_t fraction = bits & 1023;
    const uint32_t wide_exponent = exponent == 31 ? 255 : exponent + (127 - 15);
    const float magnitude = exponent == 0
                                ? static_cast<float>(fraction) * 0x1p-24F
                                : std::bit_cast<float>(wide_exponent << 23 | fraction << 13);
    return (bits >> 15) != 0 ? -magnitude : magnitude;
}

} // namespace rnnc
