// The elements of a port, for one call or stacked for many: dense, in C order, and of any rank.
#pragma once

#include "npy.hpp"

#include <rnn.hpp>

bool is_floating(rnn::ElementType type);

struct Array {
    // Zeros. Every floating type is held as f32, which the library converts.
    Array(rnn::ElementType port_type, std::vector<int64_t> sizes);
    explicit Array(const rnn::Tensor &dense);
    // These two refuse a number that the type cannot hold. Only floats are rounded.
    static Array from_npy(rnn::ElementType port_type, const NpyView &npy);
    static Array filled(rnn::ElementType port_type, std::vector<int64_t> sizes,
                        std::string_view number);

    template <class Element>
    std::span<Element> as_span() {
        return {reinterpret_cast<Element *>(bytes.data()), bytes.size() / sizeof(Element)};
    }
    template <class Element>
    std::span<const Element> as_span() const {
        return {reinterpret_cast<const Element *>(bytes.data()), bytes.size() / sizeof(Element)};
    }
    // Calls visit(a span of the elements in their own type).
    template <class Visit>
    auto visit(Visit visit) const {
        switch (type) {
        case rnn::ElementType::u8: return visit(as_span<uint8_t>());
        case rnn::ElementType::s8: return visit(as_span<int8_t>());
        case rnn::ElementType::s16: return visit(as_span<int16_t>());
        case rnn::ElementType::s32: return visit(as_span<int32_t>());
        case rnn::ElementType::s64: return visit(as_span<int64_t>());
        case rnn::ElementType::boolean: return visit(as_span<bool>());
        default: return visit(as_span<float>());
        }
    }
    // All of its .npy file that comes before the bytes.
    std::string npy_start() const;

    rnn::ElementType type;
    std::vector<int64_t> shape;
    std::vector<char> bytes;
};
