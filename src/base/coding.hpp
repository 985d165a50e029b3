// How real numbers are held in a narrower type: in a caller's tensor, in a file, or once packed.
#pragma once

#include "rnn_c.h"

#include <span>

namespace rnnc {

enum class ElementType : int32_t {
    f32 = RNN_TYPE_F32,
    bf16 = RNN_TYPE_BF16,
    f16 = RNN_TYPE_F16,
    u8 = RNN_TYPE_U8,
    s8 = RNN_TYPE_S8,
    s16 = RNN_TYPE_S16,
    s32 = RNN_TYPE_S32, // from here on they are no codes, and stand for no real number
    s64 = RNN_TYPE_S64,
    boolean = RNN_TYPE_BOOL,
};

constexpr bool is_integer(ElementType type) { return type >= ElementType::u8; }

constexpr int64_t size_of(ElementType type) {
    if (type == ElementType::f32 || type == ElementType::s32) return 4;
    if (type == ElementType::s64) return 8;
    return type == ElementType::u8 || type == ElementType::s8 || type == ElementType::boolean ? 1
                                                                                              : 2;
}

// An integer type holds the code round(scale x + shift), saturated, and NaN as it does 0.
struct Coding {
    ElementType type = ElementType::f32;
    float scale = 1;
    float shift = 0;

    float most_code() const {
        return type == ElementType::u8 ? UINT8_MAX : type == ElementType::s8 ? INT8_MAX : INT16_MAX;
    }
    float least_code() const { return type == ElementType::u8 ? 0 : -most_code() - 1; }

    // `stride` counts the coded elements, which need no alignment.
    void encode(std::span<const float> values, void *elements, int64_t stride = 1) const;
    void decode(const void *elements, std::span<float> values, int64_t stride = 1) const;

    bool operator==(const Coding &) const = default;
};

// Each refuses what would make codes meaningless.
float checked_scale(const char *name, double scale);
Coding checked_coding(ElementType type, double scale, double shift);

} // namespace rnnc
