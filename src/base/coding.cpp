#include "base/coding.hpp"

#include "base/error.hpp"
#include "base/number_formats.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace rnnc {
namespace {

// Calls visit(a value's index, its element's offset in bytes). The first loop becomes vector code.
template <class Element, class Visit>
void for_each_element(int64_t count, int64_t stride, Visit visit) {
    constexpr int64_t size = sizeof(Element);
    if (stride == 1)
        for (int64_t at = 0; at < count; ++at) visit(at, at * size);
    else
        for (int64_t at = 0; at < count; ++at) visit(at, at * stride * size);
}

// Calls convert(from f32 to an element, from an element to f32).
template <class Convert>
void with_conversions(const Coding &coding, Convert convert) {
    const auto as_codes = [&]<class Code>(Code /*unused*/) {
        convert(
            [coding, least = coding.least_code(), most = coding.most_code()](float value) {
                const float number = std::bit_cast<float>(select_bits(
                    magnitude_bits(value) > infinity_bits, 0, std::bit_cast<uint32_t>(value)));
                return static_cast<Code>(
                    round_within(coding.scale * number + coding.shift, least, most));
            },
            [coding](Code code) {
                return (static_cast<float>(code) - coding.shift) / coding.scale;
            });
    };
    const auto same = [](float value) { return value; };
    switch (coding.type) {
    case ElementType::f32: return convert(same, same);
    case ElementType::bf16:
        return convert([](float value) { return narrow_to_bf16(value); },
                       [](uint16_t bits) { return widen_bf16(bits); });
    case ElementType::f16:
        return convert([](float value) { return narrow_to_f16(value); },
                       [](uint16_t bits) { return widen_f16(bits); });
    case ElementType::u8: return as_codes(uint8_t{});
    case ElementType::s8: return as_codes(int8_t{});
    case ElementType::s16: return as_codes(int16_t{});
    default: fail(RNN_INTERNAL_ERROR, "plain integers were taken for numbers");
    }
}

} // namespace

void Coding::encode(std::span<const float> values, void *elements, int64_t stride) const {
    with_conversions(*this, [=](auto narrow, auto /*widen*/) {
        using Element = decltype(narrow(0));
        for_each_element<Element>(std::ssize(values), stride, [=](int64_t at, int64_t offset) {
            const Element element = narrow(values[at]);
            std::memcpy(static_cast<char *>(elements) + offset, &element, sizeof element);
        });
    });
}

void Coding::decode(const void *elements, std::span<float> values, int64_t stride) const {
    with_conversions(*this, [=](auto narrow, auto widen) {
        using Element = decltype(narrow(0));
        for_each_element<Element>(std::ssize(values), stride, [=](int64_t at, int64_t offset) {
            Element element;
            std::memcpy(&element, static_cast<const char *>(elements) + offset, sizeof element);
            values[at] = widen(element);
        });
    });
}

float checked_scale(const char *name, double scale) {
    if (std::isnan(scale) || scale < 1e-30 || scale > 1e30)
        fail(RNN_INVALID_ARGUMENT, name, " is ", scale, "; expected 1e-30 to 1e30");
    return static_cast<float>(scale);
}

Coding checked_coding(ElementType type, double scale, double shift) {
    if (std::isnan(shift) || std::abs(shift) > 65536)
        fail(RNN_INVALID_ARGUMENT, "shift is ", shift, "; expected -65536 to 65536");
    return {type, checked_scale("scale", scale), static_cast<float>(shift)};
}

} // namespace rnnc
