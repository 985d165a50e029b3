// The precisions in which a model is saved and run, and the scales of their integers.
#pragma once

#include "base/coding.hpp"

namespace rnnc {

enum class Precision : int32_t {
    f32 = RNN_F32,
    bf16 = RNN_BF16,
    f16 = RNN_F16,
    int8 = RNN_INT8,
    int16 = RNN_INT16,
    static_int8 = RNN_STATIC_INT8,
};

// That of its matrices.
constexpr ElementType weight_type(Precision precision) {
    switch (precision) {
    case Precision::f32: return ElementType::f32;
    case Precision::bf16: return ElementType::bf16;
    case Precision::f16: return ElementType::f16;
    case Precision::int16: return ElementType::s16;
    default: return ElementType::s8;
    }
}

// The largest magnitude that a matrix may hold.
float largest_weight(Precision precision);

// The scale that gives a row's largest weight the type's largest code. A row that was rounded with
// it gives the same scale again, so that saving a loaded model changes nothing.
float scale_to_fill(ElementType type, std::span<const float> row);

} // namespace rnnc
