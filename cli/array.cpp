#include "array.hpp"

#include "failure.hpp"

#include <cfloat>
#include <cmath>
#include <cstring>
#include <limits>

namespace {

// As in the library, where it also bounds the other sizes of an empty tensor.
constexpr double most_elements_of_a_call = 1 << 28;

size_t element_bytes(const Array &array) {
    return array.visit([]<class Element>(std::span<const Element>) { return sizeof(Element); });
}

// `whole` is the same number exactly, if it is an integer of 64 bits.
template <class Element>
Element checked_element(double number, std::optional<int64_t> whole) {
    if constexpr (std::is_floating_point_v<Element>) {
        if (std::isfinite(number) && std::abs(number) > FLT_MAX)
            fail(number, " is too large for f32");
        return static_cast<Element>(number);
    } else {
        constexpr int64_t least{std::numeric_limits<Element>::min()};
        constexpr int64_t most{std::numeric_limits<Element>::max()};
        if (!whole || *whole < least || *whole > most)
            fail("the port is ", rnn::name(rnn::element_type_of<Element>),
                 ", which takes whole numbers from ", least, " to ", most, ", and not ",
                 whole ? rnnc::concat(*whole) : rnnc::concat(number));
        return static_cast<Element>(*whole);
    }
}

} // namespace

bool is_floating(rnn::ElementType type) {
    using enum rnn::ElementType;
    return type == f32 || type == f16 || type == bf16;
}

Array::Array(rnn::ElementType port_type, std::vector<int64_t> sizes)
    : type(is_floating(port_type) ? rnn::ElementType::f32 : port_type), shape(std::move(sizes)) {
    size_t count = 1;
    for (const int64_t size : shape) count *= size;
    bytes.resize(count * element_bytes(*this));
}

Array::Array(const rnn::Tensor &dense) : Array(dense.type(), dense.shape()) {
    if (bytes.empty()) return;
    if (type == dense.type())
        std::memcpy(bytes.data(), dense.data(), bytes.size());
    else
        rnn::Tensor::wrap(rnn::Engine(), as_span<float>(), shape).copy_from(dense);
}

Array Array::from_npy(rnn::ElementType port_type, const NpyView &npy) {
    Array array(port_type, npy.shape);
    array.visit([&]<class Element>(std::span<const Element>) {
        for (int64_t index = 0; Element & element : array.as_span<Element>()) {
            element = checked_element<Element>(
                npy[index], std::is_integral_v<Element> ? npy.whole_at(index) : std::nullopt);
            ++index;
        }
    });
    return array;
}

Array Array::filled(rnn::ElementType port_type, std::vector<int64_t> sizes,
                    std::string_view number) {
    double count = 1;
    for (const int64_t size : sizes) count *= static_cast<double>(std::max<int64_t>(size, 1));
    if (count > most_elements_of_a_call)
        fail("the shape ", rnnc::shape_text(sizes), " is past the limit of 2^28 elements");
    Array array(port_type, std::move(sizes));
    const double value = rnnc::parse_number<double>(number).value_or(NAN);
    const std::optional<int64_t> digits = rnnc::parse_number<int64_t>(number);
    array.visit([&]<class Element>(std::span<const Element>) {
        std::ranges::fill(array.as_span<Element>(),
                          checked_element<Element>(value, digits ? digits : as_whole(value)));
    });
    return array;
}

std::string Array::npy_start() const {
    const char *kind = type == rnn::ElementType::f32       ? "f"
                       : type == rnn::ElementType::boolean ? "b"
                       : type == rnn::ElementType::u8      ? "u"
                                                           : "i";
    const size_t width = element_bytes(*this);
    return npy_header(rnnc::concat(width == 1 ? "|" : "<", kind, width), shape);
}
