// Failures travel as exceptions up to the one barrier in api/, which turns them into statuses.
#pragma once

#include "base/text.hpp"
#include "rnn_c.h"

#include <stdexcept>

namespace rnnc {

class Error : public std::runtime_error {
public:
    Error(rnn_status status, const std::string &message)
        : std::runtime_error(message), status_(status) {}
    rnn_status status() const { return status_; }

private:
    rnn_status status_;
};

[[noreturn, gnu::cold, gnu::noinline]] inline void
fail_with(rnn_status status, std::initializer_list<TextPart> message) {
    throw Error(status, concat_parts(message));
}

// Out of line and by value, so that a check which passes costs one branch.
template <class... Parts>
// NOLINTNEXTLINE(performance-unnecessary-value-param)
[[noreturn, gnu::cold, gnu::noinline]] void fail(rnn_status status, Parts... parts) {
    fail_with(status, {parts...});
}

} // namespace rnnc
