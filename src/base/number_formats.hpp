// Conversions between f32 and narrower numbers. Each rounds to the nearest, and ties to even. None
// branches, so that loops over them become vector code.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

namespace rnnc {

inline constexpr uint32_t infinity_bits = 0x7F80'0000;
inline constexpr float largest_f16 = 65504;
// Adding this to a number within +-2^22 leaves it as an integer in the low bits of the sum.
inline constexpr float rounding_offset = 0x1.8p23F;

inline uint32_t magnitude_bits(float value) { return std::bit_cast<uint32_t>(value) & 0x7FFF'FFFF; }
inline uint32_t select_bits(bool condition, uint32_t then, uint32_t otherwise) {
    return otherwise ^ ((then ^ otherwise) & -static_cast<uint32_t>(condition));
}

// NaN if there is one.
[[gnu::always_inline]] inline float largest_magnitude(std::span<const float> values) {
    uint32_t largest = 0;
    for (const float value : values) largest = std::max(largest, magnitude_bits(value));
    return std::bit_cast<float>(largest);
}

inline float widen_bf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t narrow_to_bf16(float value) {
    const auto bits = std::bit_cast<uint32_t>(value);
    const uint32_t rounded = bits + 0x7FFF + ((bits >> 16) & 1);
    return select_bits(magnitude_bits(value) > infinity_bits, bits | 0x40'0000, rounded) >> 16;
}

inline float widen_f16(uint16_t bits) {
    const int32_t magnitude = bits & 0x7FFF;
    const uint32_t normal = (magnitude << 13) + ((127 - 15) << 23);
    const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    const uint32_t finite = select_bits(magnitude < 0x400, subnormal, normal);
    return std::bit_cast<float>(select_bits(magnitude < 0x7C00, finite, normal | infinity_bits) |
                                (bits & 0x8000U) << 16);
}

inline uint16_t narrow_to_f16(float value) {
    const uint32_t magnitude = magnitude_bits(value);
    const uint32_t normal =
        (magnitude - ((127 - 15) << 23) + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
    // The last bit of 0.5 is worth the least f16.
    const uint32_t subnormal =
        std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7FF;
    const uint32_t finite = select_bits(magnitude < magnitude_bits(0x1p-14F), subnormal, normal);
    const uint32_t beyond = select_bits(magnitude > infinity_bits, 0x7E00, 0x7C00);
    return select_bits(magnitude < magnitude_bits(0x1p16F), finite, beyond) |
           ((std::bit_cast<uint32_t>(value) >> 16) & 0x8000);
}

// Both bounds are within +-2^22. NaN becomes the least.
inline int32_t round_within(float value, float least, float most) {
    const float raised = value > least ? value : least;
    const float bounded = raised < most ? raised : most;
    return std::bit_cast<int32_t>(bounded + rounding_offset) -
           std::bit_cast<int32_t>(rounding_offset);
}

} // namespace rnnc
