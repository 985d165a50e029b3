// Where C++17 and C++20 differ for these headers: the view of a caller's array.
#ifndef RNN_SPAN_HPP
#define RNN_SPAN_HPP

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <type_traits>
#include <utility>

// MSVC says 199711 in __cplusplus, unless it is asked for the truth.
#if __cplusplus > 201703L || (defined(_MSVC_LANG) && _MSVC_LANG > 201703L)
#define RNN_CPP20
#include <ranges>
#include <span>
#endif

namespace rnn {

#ifdef RNN_CPP20

template <class Type>
using Span = std::span<Type>;

namespace detail {

template <class Range>
concept Array = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
    std::ranges::borrowed_range<Range>;

// The elements of a span, or of a container that is no temporary.
template <Array Range>
auto elements_of(Range &&range) {
    return std::span(std::ranges::data(range), std::ranges::size(range));
}

} // namespace detail

#else

// As much of std::span as a caller needs. It is made from a container, an array, another library's
// span, or {pointer, count}.
template <class Type>
class Span {
    template <class Pointer>
    using IfFits =
        std::enable_if_t<std::is_convertible_v<std::remove_pointer_t<Pointer> (*)[], Type (*)[]>>;

public:
    using element_type = Type;

    constexpr Span() noexcept = default;
    constexpr Span(Type *data, std::size_t size) noexcept : data_(data), size_(size) {}
    // What is written must not go to a temporary.
    template <class Range, class = IfFits<decltype(std::data(std::declval<Range &>()))>,
              class = decltype(std::size(std::declval<Range &>())),
              std::enable_if_t<std::is_const_v<Type> || std::is_lvalue_reference_v<Range>, int> = 0>
    // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): a copy gives the same span
    constexpr Span(Range &&range)
        : Span(std::data(range), static_cast<std::size_t>(std::size(range))) {}

    constexpr Type *data() const noexcept { return data_; }
    constexpr std::size_t size() const noexcept { return size_; }
    constexpr bool empty() const noexcept { return size_ == 0; }
    constexpr Type *begin() const noexcept { return data_; }
    constexpr Type *end() const noexcept { return data_ + size_; }
    constexpr Type &operator[](std::size_t index) const { return data_[index]; }

private:
    Type *data_ = nullptr;
    std::size_t size_ = 0;
};

namespace detail {

// The elements of a span, or of a container that is no temporary.
template <class Type>
Span<Type> elements_of(Span<Type> span) {
    return span;
}
template <class Range, std::enable_if_t<std::is_lvalue_reference_v<Range>, int> = 0,
          class Pointer = decltype(std::data(std::declval<Range>()))>
Span<std::remove_pointer_t<Pointer>> elements_of(Range &&range) {
    return range;
}

} // namespace detail

#endif

namespace detail {

// With its const. A function that names this takes only such ranges.
template <class Range>
using ElementOf = typename decltype(elements_of(std::declval<Range>()))::element_type;

template <class Range>
int64_t count_of(const Range &range) {
    return static_cast<int64_t>(range.size());
}

} // namespace detail
} // namespace rnn

#endif
