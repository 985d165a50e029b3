// The ways between a caller's tensors and the elements of ports.
#include "model/constants.hpp"
#include "runtime/ports.hpp"

#include <cmath>
#include <cstring>
#include <limits>

namespace rnnc {
namespace {

using graph::DataType;

// Calls visit(an element of the tensor's integer type, an element as the port holds it).
template <class Visit>
void with_integer_types(ElementType type, Visit visit) {
    switch (type) {
    case ElementType::s64: return visit(int64_t{}, int64_t{});
    case ElementType::s32: return visit(int32_t{}, int64_t{});
    case ElementType::s16: return visit(int16_t{}, float{});
    case ElementType::s8: return visit(int8_t{}, float{});
    default: return visit(uint8_t{}, float{});
    }
}

// Calls visit(the address of an element, which needs no alignment, its index).
template <class Visit>
void for_each_element(const Tensor &tensor, Visit visit) {
    for (int64_t row = 0, index = 0; row < tensor.row_count(); ++row)
        for (int64_t column = 0; column < tensor.row_size(); ++column)
            visit(tensor.element_at(row, column), index++);
}

bool lies_as_held(const Tensor &tensor) {
    return tensor.is_dense() &&
           (tensor.type() == ElementType::f32 || tensor.type() == ElementType::s64);
}

} // namespace

ElementType element_type_of(DataType type) {
    switch (type) {
    case DataType::f32:
    case DataType::f64: return ElementType::f32;
    case DataType::f16: return ElementType::f16;
    case DataType::bf16: return ElementType::bf16;
    case DataType::u8: return ElementType::u8;
    case DataType::s8: return ElementType::s8;
    case DataType::s16: return ElementType::s16;
    case DataType::s32: return ElementType::s32;
    case DataType::s64: return ElementType::s64;
    case DataType::boolean: return ElementType::boolean;
    default:
        fail(RNN_UNSUPPORTED, "the port has ONNX's data type ", static_cast<int32_t>(type),
             ", which no tensor holds");
    }
}

void check_suits(const graph::Port &port, DataType type, const Tensor &tensor) {
    if (is_floating(type) ? !tensor.lacks_quantization()
                          : tensor.type() == element_type_of(type) && tensor.lacks_quantization())
        return;
    fail(RNN_INVALID_ARGUMENT, "the port ", in_quotes(port.name), " is ", name_of(type),
         ", but the tensor is ",
         is_integer(tensor.type()) && !tensor.lacks_quantization() ? "quantized " : "",
         name_of(tensor.type()),
         is_floating(type) ? "; expected floats, or codes with a scale"
                           : "; expected plain integers of the port's type");
}

bool may_serve_as_block(const Tensor &tensor) {
    return tensor.type() == ElementType::f32 && tensor.is_dense() && tensor.device() == nullptr &&
           reinterpret_cast<uintptr_t>(tensor.data()) % alignof(float) == 0;
}

void load(const Tensor &tensor, const graph::PortValue &to) {
    if (tensor.count() == 0) return;
    std::vector<std::byte> storage;
    const std::optional<Tensor> fetched =
        tensor.device() != nullptr ? std::optional(tensor.fetched(storage)) : std::nullopt;
    const Tensor &host = fetched ? *fetched : tensor;
    if (lies_as_held(host)) {
        std::memcpy(to.start(), host.data(), host.extent_bytes());
    } else if (is_floating(to.type)) {
        const std::span numbers(reinterpret_cast<float *>(to.start()), host.count());
        for (int64_t row = 0; row < host.row_count(); ++row)
            host.read(row, numbers.subspan(row * host.row_size(), host.row_size()));
    } else {
        with_integer_types(host.type(), [&]<class Held>(auto element, Held) {
            for_each_element(host, [&](const std::byte *from, int64_t index) {
                std::memcpy(&element, from, sizeof element);
                reinterpret_cast<Held *>(to.start())[index] =
                    static_cast<Held>(to.type == DataType::boolean ? element != 0 : element);
            });
        });
    }
}

void store(const graph::PortValue &from, const Tensor &tensor) {
    if (tensor.count() == 0) return;
    const auto fill = [&](const Tensor &host) {
        if (lies_as_held(host)) {
            std::memcpy(host.data(), from.start(), host.extent_bytes());
        } else if (is_floating(from.type)) {
            const std::span numbers(reinterpret_cast<const float *>(from.start()), host.count());
            for (int64_t row = 0; row < host.row_count(); ++row)
                host.write(row, numbers.subspan(row * host.row_size(), host.row_size()));
        } else {
            with_integer_types(host.type(), [&]<class Element, class Held>(Element, Held) {
                for_each_element(host, [&](std::byte *to, int64_t index) {
                    Held held = reinterpret_cast<const Held *>(from.start())[index];
                    // A pool of nothing but padding gives an infinity.
                    if constexpr (std::is_floating_point_v<Held>)
                        held = std::fmin(std::fmax(held, Held{std::numeric_limits<Element>::min()}),
                                         Held{std::numeric_limits<Element>::max()});
                    const auto element = static_cast<Element>(held);
                    std::memcpy(to, &element, sizeof element);
                });
            });
        }
    };
    tensor.fill_from_host(fill);
}

} // namespace rnnc
