// The one place where exceptions become statuses, and the checks that every entry point shares.
#pragma once

#include "base/sizes.hpp"

#include <span>

namespace rnnc {

// Called while an exception is being handled; remembers its message for this thread.
rnn_status status_of_current_exception(const char *function) noexcept;

template <class Body>
rnn_status guarded(const Body &body, const char *function = __builtin_FUNCTION()) noexcept {
    try {
        body();
        return RNN_OK;
    } catch (...) {
        return status_of_current_exception(function);
    }
}

template <class Pointee>
Pointee &required(Pointee *pointer, const char *name) {
    if (pointer == nullptr) fail(RNN_INVALID_ARGUMENT, name, " is NULL");
    return *pointer;
}

inline const char *required_text(const char *text, const char *name) {
    return &required(text, name);
}

template <class Element>
std::span<Element> buffer(Element *data, const char *name, int64_t count, const char *count_name) {
    check_size(count_name, count, 0, max_elements);
    if (data == nullptr && count != 0)
        fail(RNN_INVALID_ARGUMENT, name, " is NULL, but ", count_name, " is ", count);
    return {data, static_cast<size_t>(count)};
}

// Stores the handle that `make` returns, or else NULL.
template <class Handle, class Make>
rnn_status create(Handle **output, const char *name, const Make &make,
                  const char *function = __builtin_FUNCTION()) noexcept {
    return guarded(
        [&] {
            required(output, name) = nullptr;
            // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): guarded() handles it
            *output = new Handle{make()};
        },
        function);
}

} // namespace rnnc
